"""What servers were asked, and how long they took: from messages to requests, and to the services that answer them."""
