import os
import subprocess
import sys
from ipaddress import ip_address

import psutil

from tests.kafka.support import eventually

OWNER = """
import sys
from mhui_stream.demo.local_broker import LocalBroker
with LocalBroker():
    print("up", flush=True)
    sys.stdin.read()
"""


def test_it_listens_on_loopback_and_does_not_outlive_a_killed_owner(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER], env=environment, **pipes) as owner:
        assert owner.stdout.readline() == b"up\n"
        family = psutil.Process(owner.pid).children(recursive=True)
        sockets = [each for member in family for each in member.net_connections() if each.status == "LISTEN"]
        assert len(sockets) == 2
        assert all(ip_address(each.laddr.ip.removeprefix("::ffff:")).is_loopback for each in sockets)
        assert list(tmp_path.iterdir())
        owner.kill()
    eventually(lambda: not any(map(_is_alive, family)), 20)
    assert not list(tmp_path.iterdir())


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
