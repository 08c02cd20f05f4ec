import math
from contextlib import closing
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from meridian.search.fulltext import index, matching, query, ranking, spelling, vocabulary
from meridian.search.fulltext.bitmap import RUN, Bitmap
from meridian.store import cache

# "databases" has a stem that changes if it is stemmed again.
WORDS = ["red", "fox", "foxes", "databases", "parseReply", "reply", "数据"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=6).map(" ".join)
NUMBERS = st.sampled_from([0, 1, 2, 7, 8, 31, 32, 16_383, 16_384, 99_999, 10**15 - 1])
QUERIES = st.lists(st.sampled_from([*WORDS, '"red fox"', "red/reply", "parse_reply", "absent"]), max_size=5)


def best(words, text, limit=10, allowed=None):
    return [hit.number for hit in ranking.rank(words, query.parse(text), limit, allowed).hits]


def plain_scores(words, terms, allowed):
    """The summed weight of each match, with FTS5 asked for all documents of each term."""
    scores = {}
    for term in terms:
        found = words.matching(term.expression)
        for number in allowed.intersection(found):
            weight = round(100 * (2 + math.log(words.size() / len(found))))
            scores[number] = scores.get(number, 0) + term.emphasis * weight
    return scores


@given(st.sets(NUMBERS), st.sets(NUMBERS))
@settings(max_examples=50)
def test_a_bitmap_is_a_set(one, other):
    first, second = Bitmap.of(one), Bitmap.of_runs((n // RUN * RUN, 1 << n % RUN) for n in other)
    pairs = [(first & second, one & other), (first | second, one | other), (first ^ second, one ^ other)]
    for bitmap, expected in [*pairs, (first - second, one - other)]:
        assert list(bitmap.highest_first()) == sorted(expected, reverse=True)
        assert (len(bitmap), bool(bitmap)) == (len(expected), bool(expected))


@given(
    st.lists(st.dictionaries(NUMBERS, st.none() | TEXTS, min_size=1), min_size=1, max_size=4),
    QUERIES,
    st.sets(NUMBERS, min_size=6),
    st.integers(1, 4),
)
@settings(max_examples=60)
def test_after_any_edits_the_hits_are_those_of_a_plain_ranking(edits, wanted, allowed, limit):
    words, texts = index.TextIndex(cache.in_memory(index.SCHEMA)), {}
    source = index.Source(
        lambda numbers: [index.ABSENT if texts[number] is None else -1 for number in numbers],
        lambda numbers: [texts[number] or "" for number in numbers],
    )
    with closing(words.database.connection), patch.object(vocabulary, "_COMMON", 2):
        for edit in edits:
            texts.update(edit)
            words.refresh(source, sorted(edit))
        for word, (stem,) in words.vocabulary.look_up(["fox", "databases", "parsereply", "数"]).items():
            assert stem.documents == len(words.matching(query.quoted(word)))
        terms = query.parse(" ".join(wanted))
        scores = plain_scores(words, terms, allowed)
        whole = ranking.rank(words, terms, 10**30, Bitmap.of(allowed)).hits
        assert sorted(hit.number for hit in whole) == sorted(scores)
        assert [scores[hit.number] for hit in whole] == sorted(scores.values(), reverse=True)
        assert len({round(hit.coverage / scores[hit.number], 12) for hit in whole}) <= 1
        assert ranking.rank(words, terms, limit, Bitmap.of(allowed)).hits == whole[:limit]


def test_where_very_many_tie_the_newest_of_them_are_ordered_by_bm25(monkeypatch):
    monkeypatch.setattr(ranking, "_MOST_TIED", 3)
    texts = ["red fox red fox", "red fox and more", "red red fox fox", "red", "red fox and much more", "fox"]
    with index.temporary([*texts, *["filler"] * 20]) as words:
        assert best(words, "red fox", 2) == [2, 1]
        assert best(words, "red fox", 2, Bitmap.of([0, 3])) == [0, 3]


def test_without_steps_left_a_phrase_counts_only_if_nothing_has_matched(monkeypatch):
    monkeypatch.setattr(matching, "_STEPS", 0)
    with index.temporary(["red fox", "grey wolf", "grey wolf", "a lone owl"]) as words:
        assert best(words, '"grey wolf" "red fox" owl') == [0, 3]
        assert best(words, '"grey wolf" "fox red"') == [2, 1]
        assert best(words, '"grey wolf" "red fox"', allowed=Bitmap.of([1])) == [1]
        assert ranking.rank(words, query.parse('"fox red" owl'), 1).lacks_a_phrase
        assert not ranking.rank(words, query.parse('"grey wolf" "red fox"'), 1).lacks_a_phrase


def test_only_the_first_unknown_words_of_a_long_query_are_corrected():
    with index.temporary(["database migration"]) as words:
        unknown = " ".join(letter * 30 for letter in "xyz")
        reading = spelling.read(words, f"databaes {unknown} migartion")
        assert (list(reading.corrections), reading.complete) == (["databaes"], False)
