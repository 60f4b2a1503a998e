"""Lines, colours, tables and charts. Nothing here knows which pane it draws for."""
