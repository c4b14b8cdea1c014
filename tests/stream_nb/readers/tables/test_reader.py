import csv
import gzip
import io
import json
import re
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stream_nb.errors import InputError

ROWS = [
    ("ham", "See you at the café, around noon"),
    ("spam", "WIN £1000 now; call 0906"),
    ("ham", 'She said "fine" and left'),
    ("spam", "Free entry, reply YES"),
    ("ham", "Running late\nstart without me"),
    ("ham", "message"),
]


def table(header=("label", "text"), rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([header, *rows] if header else rows)
    return text.getvalue()


def pairs(batch):
    return list(zip(batch.labels, batch.texts, strict=True))


FORMS = {
    "clean": table(),
    "no header": table(None),
    "unknown names": table(("Kategorie", "Nachricht")),
    "names in capitals": table((" Label ", "TEXT")),
    "text first": table(("text", "spam"), [row[::-1] for row in ROWS]),
    "text first, no header": table(None, [row[::-1] for row in ROWS]),
    "row numbers": table(("", "label", "text"), [(n, *row) for n, row in enumerate(ROWS)]),
    "byte-order mark": table().encode("utf-8-sig"),
    "UTF-16 with tabs": table(delimiter="\t").encode("utf-16"),
    "Windows-1252": table().encode("cp1252"),
    "semicolons": table(delimiter=";"),
    "semicolons, no header": table(None, delimiter=";"),
    "declared separator": "sep=|\n" + table(delimiter="|"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "spaces after commas": table(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "CRLF": table().replace("\n", "\r\n"),
    "CR": table().replace("\n", "\r"),
    "title rows": "Messages for review,\nExported,2 January\n,\n" + table(),
    "title, no header": "Messages for review\n\n" + table(None),
    "blank rows": table().replace("\nspam", "\n\n,\nspam") + "\n\n",
    "empty columns": table(("label", "text", "", ""), [(*row, "", "") for row in ROWS]),
    "two exports joined": table(rows=ROWS[:3]) + table(rows=ROWS[3:]),
    "two marked exports joined": table(rows=ROWS[:3]).encode("utf-8-sig")
    + table(rows=ROWS[3:]).encode("utf-8-sig"),
    "a known name in the title": "Description,Messages for review\n\n" + table(),
    "numbered columns": table(("0", "1")),
    "numbered columns and rows": table(("", "0", "1"), [(n, *row) for n, row in enumerate(ROWS)]),
    "addresses called email": table(
        ("email", "class", "said"), [(f"u{n}@x", *row) for n, row in enumerate(ROWS)]
    ),
    "gzip": gzip.compress(table().encode()),
}


@pytest.mark.parametrize("name", ["messages.csv", "messages"])
@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(read, write, form, name):
    assert pairs(read(write(name, FORMS[form]))) == ROWS


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text('ab ,;|"\n\té'), min_size=1), st.sampled_from(",;\t"))
def test_any_text_that_a_spreadsheet_quotes_comes_back(read, write, texts, separator):
    rows = [("ham", f"x{text}") for text in texts]
    assert pairs(read(write("a.csv", table(rows=rows, delimiter=separator)))) == rows


@pytest.mark.parametrize("separator", ",\t")
def test_long_texts_of_many_lines_do_not_hide_the_columns(read, write, separator):
    rows = [("ham" if n % 2 else "spam", f"a long line, number {n}; and more\n" * 900) for n in range(20)]
    assert pairs(read(write("a.csv", table(None, rows, delimiter=separator)))) == rows


def test_quotes_are_text_in_a_tsv_that_does_not_pair_them(read, write):
    texts = ['"Call me"', '"Never closed', "plain", '"Hi" she said']
    assert read(write("a.tsv", "".join(f"ham\t{text}\n" for text in texts))).texts == texts


def test_a_stray_quote_deep_in_a_tsv_swallows_no_rows(read, write):
    batch = read(write("a.tsv", "ham\tsome ordinary text\n" * 20_000 + 'spam\t"open\nham\tlast\n'))
    assert pairs(batch)[-2:] == [("spam", '"open'), ("ham", "last")]
    assert batch.lines[-1] == len(batch) == 20_002


def test_text_that_spills_into_stray_columns_is_joined_again(read, write):
    batch = read(write("a.csv", "label,text,,\nham,one, two,three\nspam,four,,\n"))
    assert batch.texts == ["one, two,three", "four"]


def test_one_column_keeps_its_unquoted_commas(read, write):
    batch = read(write("a.csv", "text\nHi, you\nWell, no\nYes, sure\n"), labels="ignored")
    assert batch.texts == ["Hi, you", "Well, no", "Yes, sure"]


def test_a_first_row_with_a_rare_label_is_no_header(read, write):
    assert len(read(write("a.csv", "spam,Win a prize now!\nham,hello there\nham,see you\nham,fine\n"))) == 4


def test_columns_can_be_named_or_numbered(read, write):
    path = write(
        "a.csv", "id,subject,body,team,urgent\n7,Down,The site is down,ops,yes\n8,Hi,Thanks,sales,no\n"
    )
    batch = read(path, text_columns=["Subject", "3"], label_column="team")
    assert pairs(batch) == [("ops", "Down\nThe site is down"), ("sales", "Hi\nThanks")]
    assert batch.ids == ["7", "8"]
    with pytest.raises(InputError, match=r"could be column 2 \(subject\) or column 4"):
        read(path)
    with pytest.raises(InputError, match="no column 'tem': the columns are id, subject"):
        read(path, label_column="tem")


def test_the_header_can_be_stated(read, write):
    path = write("a.csv", "label,text\nham,hello there\n")
    assert read(path, header=False).labels == ["label", "ham"]
    assert read(write("b.csv", "Who is it?,What was said?\nham,hello there\n"), header=True).labels == ["ham"]


def test_a_label_for_the_whole_file_replaces_the_column(read, write):
    assert pairs(read(write("a.csv", table()), label=" Junk")) == [("junk", text) for _, text in ROWS]


def test_case_and_spaces_make_no_new_label(read, write):
    assert read(write("a.csv", "label,text\nspam,a\nSpam,b\nSPAM ,c\n")).labels == ["spam"] * 3


def test_a_column_that_never_repeats_is_not_taken_for_labels(read, write):
    rows = [(f"user{n}", f"the message number {n}") for n in range(50)]
    with pytest.raises(InputError, match="no column holds a few repeating values"):
        read(write("a.csv", table(None, rows)))


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("no label here", "the row has 1 of the table's 2 columns"),
        ("hello,", "the label is missing"),
        ('"never closed,ham', "the quotes do not pair up"),
        ("too,many,ham", "the row has 3 columns and the table 2"),
        ("x," + "y" * 300, "the label is longer"),
    ],
)
def test_a_bad_row_is_reported_with_its_line(read, write, caplog, row, reason):
    path = write("a.csv", f'text,label\n"two\nlines",ham\n\n{row}\nlast,spam\n')
    with pytest.raises(InputError, match=f"a.csv, line 5: {reason}"):
        read(path)
    assert read(path, skip_bad_rows=True).texts == ["two\nlines", "last"]
    assert f"line 5: {reason}" in caplog.text


def test_a_skipped_title_and_every_guess_are_reported(read, write, caplog):
    read(write("a.csv", "Export\n" + table(("a", "b"))))
    assert "line 1: skipped as a title" in caplog.text
    assert "taking line 2 as the header, column 2 (b) as the text, column 1 (a) as the label" in caplog.text


def test_a_late_byte_of_another_encoding_is_reported_and_not_garbled(read, write):
    path = write(
        "a.csv", ("label,text\n" + "ham,some ordinary text\n" * 20_000 + "spam,£5\n").encode("cp1252")
    )
    with pytest.raises(InputError, match="line 20002: not valid utf-8; --encoding"):
        read(path)
    assert read(path, encoding="cp1252").texts[-1] == "£5"


def test_the_sms_collection_is_read_exactly(read, corpora):
    with gzip.open(corpora / "sms.jsonl.gz") as lines:
        expected = [(event["label"], event["text"]) for event in map(json.loads, lines)]
    found = pairs(read(corpora / "sms" / "SMSSpamCollection.gz"))
    assert [(label, text.strip()) for label, text in found] == expected


def test_the_sms_spreadsheet_loses_no_word(read, corpora):
    path = corpora / "sms" / "spam.csv.gz"
    batch, words = read(path), re.compile(r"[\w£]+").findall
    assert Counter(batch.labels) == {"ham": 4825, "spam": 747}
    whole = gzip.decompress(path.read_bytes()).decode("cp1252")
    assert [word for pair in pairs(batch) for word in words(" ".join(pair))] == words(whole)[2:]


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
def test_sentences_with_commas_are_not_cut_into_columns(read, write, name):
    texts = ["Hello, are you coming", "Win cash, now, today", "Ok, see you", "thanks"]
    assert read(write(name, "\n".join(texts)), labels="ignored").texts == texts


def test_a_first_sentence_with_a_known_name_is_no_header(read, write):
    texts = ["Thanks, message", "Hello, you there"]
    assert read(write("a.txt", "\n".join(texts)), labels="ignored").texts == texts


def test_a_row_of_known_names_does_not_displace_the_header(read, write):
    path = write("a.csv", "channel,text,topic\nweb,hello there,sales\nemail,it was fine,review\n")
    assert read(path, labels="ignored").texts == ["hello there", "it was fine"]


def test_a_type_that_never_changes_is_not_taken_for_the_label_unasked(read, write):
    path = write("a.csv", table(("type", "verdict", "text"), [("sms", *row) for row in ROWS]))
    with pytest.raises(InputError, match=r"could be column 1 \(type\) or column 2"):
        read(path)


def test_a_rival_label_and_an_unread_subject_are_reported(read, write, caplog):
    read(write("a.csv", "subject,body,category,is_spam\nHi,see you,work,0\n"))
    assert "taking column 3 (category) as the label" in caplog.text
    assert "column 1 (subject) is not read" in caplog.text


def test_a_plain_table_gets_no_notice(read, write, caplog):
    read(write("a.csv", table(("category", "message"))))
    assert not caplog.text


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize(
    "rows",
    ['label,text\nham,"hi\nspam,win\nham,a 50"\nspam,x\n', 'text,label\n"hi,ham\nwin,spam\na 50",ham\n'],
)
def test_rows_between_two_stray_quotes_are_reported(read, write, caplog, rows, separator):
    read(write("a.csv", rows.replace(",", separator)))
    assert "line 2: the quoted text holds lines that read like rows" in caplog.text


def test_swapped_columns_are_refused_in_a_short_file(read, write):
    with pytest.raises(InputError, match="Are the two swapped"):
        read(write("a.csv", table(("text", "label"))))


def test_one_stray_byte_does_not_garble_a_utf_8_table(read, write, caplog):
    path = write("a.csv", table().encode() + "ham,déjà\n".encode() + b"spam,\xa35\n")
    with pytest.raises(InputError, match="line 10: not valid utf-8"):
        read(path)
    assert pairs(read(path, skip_bad_rows=True)) == [*ROWS, ("ham", "déjà"), ("spam", "\ufffd5")]
    assert "line 10: not valid utf-8" in caplog.text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("à bientôt, très cher", "cp1252"), ("Привет как дела", "cp1251"), ("明日の会議は三時です", "cp932")],
)
def test_a_short_file_s_code_page_is_found(read, write, text, encoding):
    assert read(write("a.csv", f"text;label\n{text};ham\n".encode(encoding))).texts == [text]


def test_a_byte_order_mark_is_no_part_of_a_label_when_the_encoding_is_given(read, write):
    assert pairs(read(write("a.csv", table(None).encode("utf-8-sig")), encoding="utf-8")) == ROWS


TEN = [("ham", "See you at noon"), ("spam", "Win a prize now")] * 5
TEN = [(label, f"{text} {letter}") for (label, text), letter in zip(TEN, "abcdefghij", strict=True)]
POLICIES = ["required", "optional", "ignored"]


@pytest.mark.parametrize("labels", POLICIES)
@pytest.mark.parametrize("header", [("label", "text"), ("Art", "Nachricht"), None])
@pytest.mark.parametrize(
    ("name", "separator"), [("a.tsv", ","), ("a.tsv", ";"), ("a.csv", "\t"), ("a.txt", ",")]
)
def test_a_misnamed_table_has_the_same_rows_for_every_command(read, write, name, separator, header, labels):
    rows = [*TEN, ("ham", "one text with a\ttab")]
    path = write(name, table(header, rows, delimiter=separator))
    assert read(path, labels=labels).texts == [text for _, text in rows]


def test_a_tsv_of_one_column_keeps_its_commas(read, write):
    texts = [f"Hello number {n},how are you {n}" for n in range(10)]
    assert read(write("a.tsv", "\n".join(texts)), labels="ignored").texts == texts


@pytest.mark.parametrize("labels", POLICIES)
@pytest.mark.parametrize("order", [1, -1], ids=["label first", "text first"])
@pytest.mark.parametrize(
    "footer",
    ["Total,10", "Total,", ",Total", "TOTAL:,10 messages", "Grand total,100%", "(10 rows)", "Yhteensä,10"],
)
def test_a_total_is_reported_and_is_no_message(read, write, caplog, footer, order, labels):
    path = write("a.csv", table(("label", "text")[::order], [row[::order] for row in TEN]) + f"\n{footer}\n")
    assert read(path, labels=labels).texts == [text for _, text in TEN]
    assert "line 13: skipped as a total" in caplog.text


def test_a_subtotal_is_left_out_too(read, write):
    assert pairs(read(write("a.csv", table(rows=[*TEN, ("ham Total", "5"), *TEN])))) == TEN * 2


def test_rows_that_only_resemble_a_total_are_kept(read, write):
    rows = [*TEN, ("code", "10"), *TEN, ("ham", "Total"), ("total", "All that we owe"), ("pin", "4711")]
    assert pairs(read(write("a.csv", table(rows=rows)))) == rows


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text,label\n" + ",ham\n ,spam\n" * 5),
        ("a.tsv", "label\ttext\tnote\n" + "ham\t\thello there\nspam\t\twin now\n" * 5),
        ("a.jsonl", '{"text": "", "label": "ham"}\n' * 10),
    ],
)
def test_texts_that_are_all_empty_are_not_learned(read, write, caplog, name, content):
    with pytest.raises(InputError, match="the text of all 10 messages is empty"):
        read(write(name, content))
    assert len(read(write(name, content), labels="ignored")) == 10
    assert "the text of all 10 messages is empty" in caplog.text


@pytest.mark.parametrize("labels", POLICIES)
@pytest.mark.parametrize(
    "rows",
    [
        [*TEN * 60, *(("Total", f"${n}.50") for n in range(30))],
        [*TEN * 60, ("Count", "12 kg"), ("Count", "7 kg")],
        [*TEN, ("Total", "$12.50"), *TEN],
        [*TEN * 60, ("Total", "$12.50"), *TEN, ("Total", "$3.10")],
        [*TEN, ("3", "Average"), *TEN],
        [*TEN, ("404", "page not found"), ("?", "so so")],
    ],
    ids=["sorted last", "two at the end", "once", "rare", "as the text", "figures as labels"],
)
def test_a_class_that_looks_like_a_total_is_kept(read, write, rows, labels):
    assert read(write("a.csv", table(rows=rows)), labels=labels).texts == [text for _, text in rows]


def test_a_message_that_says_total_is_classified(read, write):
    texts = [*(text for _, text in TEN), "Total", "See you"]
    path = write("a.csv", table(("id", "text"), list(enumerate(texts, 1))))
    assert read(path, labels="ignored").texts == texts


@pytest.mark.parametrize("total", ["10", ""])
def test_the_total_of_a_table_that_another_follows_is_left_out(read, write, total):
    assert pairs(read(write("a.csv", table(rows=[*TEN, ("Total", total), *TEN])))) == TEN * 2


@pytest.mark.parametrize(
    "lines",
    [
        [f"{greeting}, {text}" for greeting, (_, text) in zip(["Hi", "Hello"] * 5, TEN, strict=True)],
        [f"10:00:0{n}|{'WARN' if n % 2 else 'INFO'}|disk {n} is full" for n in range(10)],
        [*(",".join(row) for row in TEN), "a line without a comma"],
        [*(",".join(row[::-1]) for row in TEN), "one,two,three"],
    ],
    ids=["prose", "log", "short line", "long line"],
)
def test_plain_lines_with_a_recurring_word_stay_whole(read, write, lines):
    assert read(write("a.txt", "\n".join(lines)), labels="ignored").texts == lines
