"""The files under deploy/, as far as they can be tried with no container engine."""

import json
import re
import subprocess
import sys
import urllib.parse

import kubernetes_validate
import pytest
import yaml
from jsonschema import validate

from mhui_stream.demo.jars import KAFKA_VERSION, java
from mhui_stream.demo.local_broker import LocalBroker, free_ports
from mhui_stream.job import load_job
from mhui_stream.results.schemas import json_schema
from tests.kafka.support import DEPLOY, deployed, get, running, sales

COMPOSE = yaml.safe_load((DEPLOY / "compose/compose.yaml").read_text())["services"]
ALERTS = (DEPLOY / "prometheus/alerts.yml").read_text()


def output(*command, given=""):
    done = subprocess.run(command, input=given, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_hadolint_accepts_the_dockerfile(program):
    output(program("hadolint"), DEPLOY / "Dockerfile")


def test_one_service_builds_the_image_from_files_that_the_build_may_see():
    assert [name for name, service in COMPOSE.items() if "build" in service] == ["topics"]
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    copied = {
        name for line in re.findall(r"^COPY (\w.*) /", dockerfile, re.MULTILINE) for name in line.split()
    }
    assert copied == set(re.findall("!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text()))
    assert "constraints.txt" in copied and "--constraint /source/constraints.txt" in dockerfile


def test_promtool_accepts_the_configuration_and_the_rules(program):
    output(program("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    output(program("promtool"), "test", "rules", DEPLOY / "prometheus/alerts_test.yml")


@pytest.mark.parametrize("name", ["workers", "topics"])
def test_manifests_fit_the_kubernetes_schemas(name):
    for resource in yaml.safe_load_all((DEPLOY / f"kubernetes/{name}.yaml").read_text()):
        kubernetes_validate.validate(resource, "1.33", strict=True)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Compose's broker settings, job and commands, with this machine's addresses and folders."""
    folder = tmp_path_factory.mktemp("compose")
    assert COMPOSE["kafka"]["image"] == f"apache/kafka:{KAFKA_VERSION}"
    properties = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): value
        for name, value in COMPOSE["kafka"]["environment"].items()
        if not re.search("LISTENERS|VOTERS|DIRS", name)
    }
    [default_command] = re.findall(r"^CMD (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    with LocalBroker(properties, {"HOST": "PLAINTEXT"}) as broker:
        job_file = folder / "job.toml"
        job_file.write_text((DEPLOY / "compose/job.toml").read_text().replace("kafka:19092", broker.address))
        first, second = free_ports(2)
        output(*deployed(COMPOSE["topics"]["command"], job_file))
        with (
            running(deployed(COMPOSE["worker-1"]["command"], job_file, first), folder / "1.log") as one,
            running(deployed(json.loads(default_command), job_file, second), folder / "2.log") as two,
        ):
            one.wait_for(lambda: get(f"http://127.0.0.1:{first}/readyz"))
            two.wait_for(lambda: get(f"http://127.0.0.1:{second}/readyz"))
            yield load_job(job_file), broker.addresses["HOST"], one, (first, second)


def test_kafkas_own_clients_and_kcat_feed_and_read_a_json_job(stack, cli, program):
    job, address, worker, _ = stack
    sold = sales(3, a_day=240)
    for sale in sold[::4]:
        sale["items"][:2] = [{"item": "tea", "utility": 30}, {"item": "mug", "utility": 50}]
    # Keys that reach all four partitions, or the empty ones would hold the windows back for a minute.
    lines = "".join(f"{number % 24}|{json.dumps(sale)}\n" for number, sale in enumerate(sold))
    server = ["--bootstrap-server", address]
    keyed = ["--reader-property", "parse.key=true", "--reader-property", "key.separator=|"]
    producer = java("org.apache.kafka.tools.ConsoleProducer")
    output(*producer, *server, "--topic", "transactions", *keyed, given=lines)
    worker.wait_for_finals(job, 2)

    by_kcat = output(program("kcat"), "-C", "-e", "-q", "-b", address, "-t", "itemsets").splitlines()
    consumer = java("org.apache.kafka.tools.consumer.ConsoleConsumer")
    options = ["--from-beginning", "--isolation-level", "read_committed", "--max-messages", str(len(by_kcat))]
    assert output(*consumer, *server, "--topic", "itemsets", *options).splitlines() == by_kcat
    results = list(map(json.loads, by_kcat))
    for result in results:
        validate(result, json_schema("result"))
    finals = [result for result in results if result["final"]]
    assert finals == cli(job, "replay").finals
    assert [(each["window"]["transactions"], bool(each["itemsets"])) for each in finals] == [
        (240, True),
        (480, True),
    ]


def test_prometheus_scrapes_the_workers_and_finds_what_the_alerts_need(stack, tmp_path, program):
    _, _, _, ports = stack
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "1s"
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [f"127.0.0.1:{port}" for port in ports]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    (tmp_path / "alerts.yml").write_text(ALERTS)
    address = f"127.0.0.1:{free_ports(1)[0]}"
    options = {
        "config.file": tmp_path / "prometheus.yml",
        "storage.tsdb.path": tmp_path,
        "web.listen-address": address,
    }

    def query(expression):
        answer = get(f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}")
        return json.loads(answer)["data"]["result"] if answer else []

    with running(
        [program("prometheus"), *(f"--{key}={value}" for key, value in options.items())], tmp_path / "log"
    ) as server:
        server.wait_for(lambda: len(query("up == 1")) == 2)
        assert query('mhui_records_total{outcome="dead_letter"}')
    metrics = get(f"http://127.0.0.1:{ports[0]}/metrics")
    output(program("promtool"), "check", "metrics", given=metrics)
    assert set(re.findall(r"mhui_\w+", ALERTS)) <= set(re.findall(r"^# TYPE (\w+)", metrics, re.MULTILINE))


def test_composes_health_check_passes_on_a_worker(stack):
    _, _, _, code = COMPOSE["worker-1"]["healthcheck"]["test"]
    output(sys.executable, "-c", code.replace("8480", str(stack[3][0])))
