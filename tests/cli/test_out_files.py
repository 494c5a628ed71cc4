import pytest

SALES = "order_id,item,price\n1,tea,3\n1,jam,4\n"


@pytest.fixture
def sales(tmp_path):
    (tmp_path / "day1.csv").write_text(SALES)
    return tmp_path


def test_an_input_in_a_folder_or_a_pattern_is_not_overwritten(sales, mine):
    for files in (sales, sales / "*.csv"):
        run = mine(files, "--out", sales / "day1.csv")
        assert (run.code, "also an input" in run.err) == (2, True)
    assert (sales / "day1.csv").read_text() == SALES


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "txt"])
@pytest.mark.parametrize("question", ["mine.top_k=2", "mine.bundles=2", "mine.min_utility=99"])
def test_results_beside_the_sales_are_not_read_as_sales(suffix, question, sales, mine):
    for _ in range(2):
        run = mine(sales, "--out", sales / f"results.{suffix}", f"--set={question}")
        assert (run.code, "Read 2 rows: 1 transaction worth 7.00." in run.err) == (0, True), run.err
