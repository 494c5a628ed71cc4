import os
import subprocess
import sys

import pytest

from tests.results.samples import sale, settings, write_sales

STRICT = ["mine.top_k=20", "mine.min_length=2", "mine.min_support=10"]
DAILY = settings("window.size=1d", "window.slide=1d")


@pytest.fixture
def sales(tmp_path):
    baskets = [{"jam": 2, "tea": 3}, {"jam": 2, "tea": 3, "ham": 1}, {"tea": 3}, {"ham": 4}]
    return write_sales(tmp_path / "sales.jsonl", [sale(day, items) for day in range(3) for items in baskets])


def test_a_pipe_gets_results_and_standard_error_the_conditions(mine, sales):
    run = mine(sales, *DAILY, *settings("mine.top_k=1"))
    assert (run.code, run.err) == (0, "Conditions: top_k = 1\nRead 12 rows: 12 transactions worth 54.00.\n")
    assert [[(row["items"], row["utility"]) for row in each["itemsets"]] for each in run.results] == [
        [(["jam", "tea"], 10)]
    ] * 3


def test_a_large_result_is_one_line_and_its_advice_is_given(mine, tmp_path):
    path = write_sales(tmp_path / "a.jsonl", [sale(0, {f"item {number}": 1 for number in range(14)})])
    run = mine(path, *settings("mine.min_utility=1", "mine.max_itemsets=15000"))
    (only,) = run.results
    assert (len(only["itemsets"]), only["parts"], only["complete"]) == (15_000, 1, False)
    assert only["advice"] in run.err


def test_repeats_and_an_unfilled_window_are_named(mine, tmp_path):
    path = write_sales(tmp_path / "a.jsonl", [sale(0, {"tea": 1}, id=id) for id in "aab"])
    run = mine(path, *settings("window.kind=count", "window.size=5"))
    assert (run.code, run.results) == (0, [])
    assert "Dropped 1 repeat," in run.err
    assert (
        "never filled, and so gave no result: window.size is 5, and the input has 2 transactions" in run.err
    )


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (
            STRICT,
            "because of min_support = 10. Otherwise the best itemset in the input would be jam + tea, with",
        ),
        (["mine.min_utility=31"], "because of min_utility = 31. "),
        (["mine.top_k=9", "mine.min_length=2", "mine.min_bond=0.9"], "because of min_bond = 0.9. "),
        (["mine.min_length=4", "mine.min_share=1"], "because of min_length = 4 and min_share = 1. "),
        (["mine.top_k=1", "mine.include=Tea"], 'because of include = ["Tea"]. '),
        (["mine.top_k=1", "mine.exclude=tea,jam,ham"], "because of exclude = "),
        (
            [*STRICT, "window.size=2d", "window.slide=1d"],
            "window mhui-stream/file/1704240000000 would be jam + tea",
        ),
        ([*STRICT, "window.kind=count", "window.size=4"], "with utility 10.0, support 2"),
    ],
)
def test_an_empty_run_says_once_which_condition_emptied_it(mine, sales, given, reason):
    run = mine(sales, *settings(*given))
    assert run.code == 0
    assert run.err.count("Nothing was found") == 1
    assert reason in run.err


def test_an_empty_run_looks_into_the_busiest_key(mine, tmp_path):
    sales = [sale(0, {"a": 9, "b": 9}, key="bath")] + [sale(0, {"c": 1, "d": 1}, key="york")] * 3
    run = mine(write_sales(tmp_path / "a.jsonl", sales), *DAILY, *settings("window.scope=key", *STRICT))
    assert "york/1704153600000 would be c + d" in run.err


def test_only_returns_is_no_fault_of_the_conditions(mine, tmp_path):
    run = mine(write_sales(tmp_path / "a.jsonl", [sale(0, {"tea": -3})]), *settings(*STRICT))
    assert "no item in the input has a positive utility" in run.err


def test_a_run_with_no_bundle_says_why(mine, sales):
    assert "than chance, to three customers or more, in 12 transactions. Try more" in mine(sales).err


def test_some_empty_windows_need_no_explanation(mine, tmp_path):
    path = write_sales(tmp_path / "a.jsonl", [sale(0, {"tea": 1}), sale(1, {"tea": 9})])
    assert "Nothing" not in mine(path, *DAILY, *settings("mine.min_utility=5")).err


def test_each_swept_job_gives_what_it_gives_alone(mine, sales):
    common = [sales, *settings("window.slide=1d", "mine.top_k=2")]
    run = mine(*common, "--sweep", "window.size=1d,2d", "--sweep", 'mine.exclude=,["jam","ham"],tea')
    for size in ("1d", "2d"):
        for exclude in ([], ["jam", "ham"], ["tea"]):
            swept = {"window.size": size, "mine.exclude": exclude}
            alone = mine(*common, *settings(f"window.size={size}", f"mine.exclude={','.join(exclude)}"))
            assert len(alone.results) == 3
            assert [each for each in run.results if each["sweep"] == swept] == [
                {**each, "sweep": swept} for each in alone.results
            ]


def test_a_sweep_reads_standard_input_once(sales):
    command = [sys.executable, "-m", "mhui_stream", "mine", "-", "--sweep", "mine.top_k=1,2"]
    done = subprocess.run(command, input=sales.read_text(), capture_output=True, text=True, check=True)
    assert [line.count('"items"') for line in done.stdout.splitlines()] == [1, 2]


@pytest.mark.parametrize(
    ("sweeps", "complaint"),
    [
        (["input.decimals=2,4"], "cannot vary input.decimals"),
        (["window.timezone=UTC,Asia/Tokyo"], "cannot vary window.timezone"),
        (["window.scope=key,global"], "cannot vary window.scope"),
        (["mine.measure=utility,weighted_support"], "reads the input once"),
        (["mine.min_bnd=0.1,0.2"], "Did you mean mine.min_bond"),
        (["mine.min_bnd=,"], "Did you mean mine.min_bond"),
        (["mine=,"], "cannot vary mine"),
        (["window.sise=1d,2d"], "Did you mean window.size"),
        (["mine.min_bond=0.1,7"], "with mine.min_bond=7"),
        (["mine.top_k"], "--sweep takes"),
        (["mine.top_k=1", "mine.top_k=2"], "twice"),
        ([f"mine.{key}=1,2,3,4,5,6" for key in ("top_k", "min_support", "min_utility")], "216 combinations"),
    ],
)
def test_a_bad_sweep_is_refused(mine, sales, sweeps, complaint):
    run = mine(sales, *(word for sweep in sweeps for word in ("--sweep", sweep)))
    assert (run.code, run.results) == (2, [])
    assert complaint in run.err


def test_a_sweep_of_measures_does_not_pass_counts_off_as_money(mine, tmp_path):
    (tmp_path / "baskets.csv").write_text("order_id,item\n1,tea\n1,jam\n")
    run = mine(tmp_path / "baskets.csv", "--sweep", "mine.measure=utility,average_utility")
    assert (run.code, run.results) == (2, [])
    assert "has no price" in run.err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_under_standard_output_is_one_line(sales):
    with open("/dev/full", "wb") as full:
        command = [sys.executable, "-m", "mhui_stream", "mine", sales]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr.endswith("mhui-stream: cannot write: [Errno 28] No space left on device\n")


def test_help_waits_for_no_library():
    code = "import sys, mhui_stream.cli.main; print({'msgspec', 'numpy', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_an_excluded_item_that_no_sale_has_is_named(tmp_path, mine):
    (tmp_path / "sales.csv").write_text("id,sku,description,price\n1,POST,Postage,3\n")
    assert "No sale has 'Postage'." in mine(tmp_path / "sales.csv", "--set=mine.exclude=POST,Postage").err
