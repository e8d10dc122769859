"""A run's CSV files, saved again or damaged, give the right numbers or an error that names them."""

import io
import shutil

import pandas as pd
import pytest
from helpers import train

import rlexp
from rlexp.analysis.compare import compare
from rlexp.analysis.load import read_table
from rlexp.core import UsageError

FILE_NAMES = ["episodes.csv", "eval.csv", "metrics.csv", "timings.csv"]


def resave(text, transform=lambda frame: frame, **options):
    return transform(pd.read_csv(io.StringIO(text))).to_csv(**{"index": False} | options)


def drop_line(text, index):
    lines = text.splitlines(True)
    del lines[index]
    return "".join(lines)


EQUIVALENT = {
    "sorted": lambda text: resave(text, lambda frame: frame.sort_values(frame.columns[-1])),
    "reversed": lambda text: resave(text, lambda frame: frame.iloc[::-1, ::-1]),
    "semicolons": lambda text: resave(text, sep=";"),
    "decimal_commas": lambda text: resave(text, sep=";", decimal=","),
    "utf_16_tabs": lambda text: resave(text, sep="\t").encode("utf-16"),
    "bom_crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no_last_newline": str.rstrip,
    "index_column": lambda text: resave(resave(text, index=True), index=True),
    "notes_column": lambda text: resave(text, lambda frame: frame.assign(notes="checked")),
    "quoted": lambda text: resave(text, quoting=1),
    "ten_digits": lambda text: resave(text, float_format="%.10g"),
    "title_and_blank_rows": lambda text: f"My run\n\n{text}\n",
    "repeated_row": lambda text: text + text.splitlines(True)[2],
}
DAMAGED = {
    "empty": lambda text: "",
    "header_only": lambda text: text.splitlines(True)[0],
    "no_header": lambda text: drop_line(text, 0),
    "no_first_row": lambda text: drop_line(text, 1),
    "no_middle_row": lambda text: drop_line(text, 3),
    "no_last_row": lambda text: drop_line(text, -1),
    "cut_in_last_line": lambda text: text.rpartition(",")[0],
    "total_row": lambda text: text + "Total" + ",1" * text.partition("\n")[0].count(",") + "\n",
    "no_last_columns": lambda text: resave(text, lambda frame: frame.iloc[:, :1]),
    "steps_sorted_alone": lambda text: resave(
        text, lambda frame: frame.assign(step=frame["step"].to_numpy()[::-1])
    ),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    settings = ["algorithm=sarsa", "total_steps=1500", "eval.period=200", "eval.episodes=3"]
    return train(tmp_path_factory.mktemp("original"), *settings)[0].path


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "study" / original.parent.name / "seed-0")


def write_variant(original, run, file_name, transform):
    content = transform((original / file_name).read_text())
    (run / file_name).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize("variant", EQUIVALENT)
def test_a_file_that_was_saved_again_gives_the_same_numbers(original, run, variant):
    for file_name in FILE_NAMES:
        write_variant(original, run, file_name, EQUIVALENT[variant])
        expected, actual = pd.read_csv(original / file_name), read_table(run / file_name)
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False, check_like=True)
    runs = rlexp.load_runs(run)
    final_scores = compare(runs)[0].entries[0].scores["final"]
    assert final_scores.tolist() == pytest.approx(runs["eval_return"].tolist())


@pytest.mark.parametrize("variant", DAMAGED)
def test_a_damaged_file_of_a_finished_run_is_named(original, run, variant):
    runs = rlexp.load_runs(run)
    for file_name in FILE_NAMES:
        write_variant(original, run, file_name, DAMAGED[variant])
        with pytest.raises(UsageError, match=f"seed-0.{file_name} is damaged: "):
            compare(runs)
        shutil.copy(original / file_name, run)


@pytest.mark.parametrize(
    ("file_name", "transform", "cause"),
    [
        ("episodes.csv", lambda text: text[:-2], "its last line is cut short"),
        ("eval.csv", lambda text: resave(text, decimal=","), "is not a plain number"),
        (
            "eval.csv",
            lambda text: resave(text, sep=";", decimal=",").replace("\n1400;", "\n1.400;"),
            "'1.400' in its column step",
        ),
        ("eval.csv", lambda text: text + "200,1,1,1,0,1,1\n", "different rows for step 200"),
        (
            "eval.csv",
            lambda text: resave(text, lambda frame: frame.assign(**{"return": 0.5})),
            "the last return is 0.5 there, and .* in result.json",
        ),
    ],
)
def test_the_error_gives_the_cause(original, run, file_name, transform, cause):
    write_variant(original, run, file_name, transform)
    with pytest.raises(UsageError, match=f"{file_name} is damaged: .*{cause}"):
        rlexp.load_curves(run)


def test_a_missing_file_is_named(run):
    (run / "eval.csv").unlink()
    with pytest.raises(UsageError, match=r"eval\.csv is damaged: it is missing"):
        rlexp.load_curves(run)
