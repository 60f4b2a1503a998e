"""Each stack is kept once, whichever thread meets it."""

from concurrent.futures import ThreadPoolExecutor

from analyses.native.word_lists import WordLists


def test_threads_agree_on_each_lists_number():
    lists, wanted = WordLists(1 << 20), [[number, 2**64 - 1, *range(number % 7)] for number in range(1000)]
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: list(map(lists.add, wanted)), range(3))
    words, starts = (array[:, 0].view("u8").tolist() for array in lists.arrays())
    assert others == [first, first] and sorted(first) == list(range(1, 1001))
    assert [words[starts[number] : starts[number + 1]] for number in first] == wanted


def test_past_its_limit_it_still_knows_the_earlier_ones():
    lists = WordLists(2)
    assert [lists.add(words) for words in ([1, 2, 3], [4], [1, 2, 3])] == [1, 0, 1] and lists.is_full
