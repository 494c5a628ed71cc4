import re

import pytest

from mhui_stream.errors import JobError
from mhui_stream.job import load_job


def job_from(tmp_path, text, *settings):
    (tmp_path / "job.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_job(tmp_path / "job.toml", settings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[mine]\ntopk = 3", "unknown key mine.topk. Did you mean mine.top_k?"),
        ("[window]\ntop_k = 3", "Did you mean mine.top_k?"),
        ("[windows]\nsize = 3", "Did you mean window?"),
        ("[window]\nkind = 'Count'", "Did you mean count?"),
        ("[mine]\ntop_k = 0", "mine.top_k: expected a whole number >= 1"),
        ("[mine]\nmin_share = 5", "mine.min_share: expected a decimal number <= 1"),
        ("[mine]\nmin_utility = nan", "mine.min_utility"),
        ("[mine]\nmin_length = 3\nmax_length = 2", "larger than mine.max_length"),
        ("[window]\nsize = 100", 'set window.kind = "count"'),
        ("[window]\nsize = '7d'", "window.slide is missing"),
        ("[window]\nsize = '7 days or so'\nslide = '1d'", "window.size"),
        ("[window]\nsize = '12M'\nslide = '1M'", '"1M" is not a duration'),
        ("[input]\nmax_future = '99999999999999d'", "longer than a thousand years"),
        ("[window]\nsize = '14h'\nslide = '7h'", "must divide a day"),
        ("[window]\nsize = '90m'\nslide = '1h'", "multiple of slide"),
        ("[window]\ntimezone = 'London'", "window.timezone"),
        ("[window]\nkind = 'count'\nsize = 9\nscope = 'global'", "needs a time window"),
        ("[output]\ntopic = 'transactions'", "must be different topics"),
        ("[mine\n", "line 1"),
        ("name = 'é'".encode("latin-1"), "save the file as UTF-8"),
    ],
)
def test_a_bad_job_is_refused_by_file_and_key(tmp_path, text, message):
    with pytest.raises(JobError, match=rf"job\.toml: .*{re.escape(message)}"):
        job_from(tmp_path, text)


def test_options_override_the_file_without_needing_quotes(tmp_path):
    text = "[kafka]\nbootstrap.servers = 'a:1'\n[mine]\ntop_k = 5\nclosed = true"
    settings = ["name=2024", "mine.top_k=", "mine.exclude=007,POST", "kafka.bootstrap.servers=b:2"]
    job = job_from(tmp_path, text, *settings)
    assert (job.name, job.mine.top_k, job.mine.closed) == ("2024", None, True)
    assert (job.mine.exclude, job.kafka) == (("007", "POST"), {"bootstrap.servers": "b:2"})


def test_an_empty_option_removes_a_misspelt_key_and_is_refused_if_misspelt_itself(tmp_path):
    assert job_from(tmp_path, "[mine]\ntopk = 3", "mine.topk=", "kafka.client.id=").mine.top_k is None
    with pytest.raises(JobError, match=r"Did you mean mine\.top_k"):
        job_from(tmp_path, "[mine]\ntop_k = 3", "mine.topk=")


def test_a_pair_of_numbers_needs_no_brackets():
    wsfi = ["mine.algorithm=wsfi", "mine.measure=weighted_support", "wsfi.equations=true"]
    assert load_job(None, [*wsfi, "wsfi.weight_range=0.2,0.8"]).wsfi.weight_range == (0.2, 0.8)


def test_a_file_saved_by_notepad_loads_and_its_paths_are_relative_to_it(tmp_path):
    job = job_from(tmp_path, b"\xef\xbb\xbf[input]\r\ncatalog = 'products.csv'\r\ntopics = 'sales'\r\n")
    assert (job.input.catalog, job.input.topics) == (str(tmp_path / "products.csv"), ("sales",))


def test_a_password_is_kept_as_typed_and_never_shown():
    job = load_job(None, ["kafka.sasl.password=0x10"])
    assert job.kafka["sasl.password"] == "0x10"
    assert "0x10" not in repr(job)


def test_a_filter_takes_dotted_paths_from_the_file_and_from_options(tmp_path):
    path = tmp_path / "job.toml"
    path.write_text('[input.where]\nproperties.kind = ["sale", 2]\n[input.unless]\ntest = true\n')
    job = load_job(path, ["input.where.context.app=Till 7", "input.unless.test=", 'input.unless.note=""'])
    assert job.input.where == {"properties.kind": ("sale", 2), "context.app": "Till 7"}
    assert job.input.unless == {"note": ""}


def test_the_files_that_a_job_names_start_at_the_job_file(tmp_path):
    path = tmp_path / "job.toml"
    path.write_text(
        '[kafka]\nssl.ca.location = "ca.pem"\n"ssl.key.location" = "${KEY}"\n'
        '"ssl.certificate.location" = "/etc/me.pem"\n[input.registry]\nca_location = "${SITE}.pem"\n'
        'key_location = "keys/${SITE}.pem"\n'
    )
    job = load_job(path, ["input.registry.certificate_location=here.pem"])
    assert job.kafka == {
        "ssl.ca.location": str(tmp_path / "ca.pem"),
        "ssl.key.location": "${KEY}",
        "ssl.certificate.location": "/etc/me.pem",
    }
    assert job.input.registry.key_location == str(tmp_path / "keys/${SITE}.pem")
    assert job.input.registry.certificate_location == "here.pem"
