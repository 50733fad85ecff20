import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewrun.errors import InputError
from fewrun.formats.labels import read_labels

NAMES = {0: "air", 1: "skin dry", 2: "fat", 17: "muscle"}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "labels.csv"

    def write_and_read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_labels(path)

    return write_and_read


@given(
    st.sampled_from([",", ";", "\t", " , ", "|"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["", "Tissues of subject 12, left side\n", "# 1,comment\n", "sep=;\n"]),
    st.sampled_from([None, ("label", "tissue"), ("ID", "Name")]),
    st.sampled_from(["{}", '"{}"', "{}.0"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([1, -1]),
)
def test_any_usual_way_of_saving_reads_the_same(read, separator, newline, title, header, number, encoding, order):
    rows = [header] * bool(header) + [(number.format(label), name) for label, name in NAMES.items()]
    assert read((title + newline.join(separator.join(row[::order]) for row in rows)).encode(encoding)) == NAMES


def test_a_header_picks_among_more_columns(read):
    assert read("density;Tissue name;Label;note\n1090,5;muscle;3;soft\n") == {3: "muscle"}


def test_blanks_separate_too(read):
    assert read("1   skin\n12  fat\n") == {1: "skin", 12: "fat"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,skin\n2.5,fat\n", "line 2: the label '2.5' is not a whole number"),
        ("1,skin\n1,fat\n", "line 2: label 1 is 'fat' and 'skin'"),
        ("1,skin,1100\n", "cannot tell which columns"),
        ("", "has no rows"),
    ],
)
def test_mistakes(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@given(st.binary(max_size=60) | st.text('01,;\t\n"ab .#', max_size=60))
def test_anything_else_is_read_or_refused(read, content):
    with contextlib.suppress(InputError):
        assert all(isinstance(label, int) and name for label, name in read(content).items())
