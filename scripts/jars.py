"""Java libraries from Maven Central, for the scripts that run Java programs beside ours."""

import os

from jgo.maven import MavenContext
from platformdirs import user_cache_path

_LOGGER = "org.slf4j:slf4j-simple:1.7.36"


def class_path(*artifacts: str) -> str:
    """With what they depend on. Where two want different versions of a library, the first has its way."""
    mirror = os.environ.get("MHUI_MAVEN_MIRROR")
    repository = user_cache_path("mhui-stream") / "maven"
    maven = MavenContext(repo_cache=repository, remote_repos={"mirror": mirror} if mirror else None)
    needed = []
    for name in (*artifacts, _LOGGER):
        direct, indirect = maven.resolver.resolve([maven.create_dependency(name)])
        needed += [*direct, *(each for each in indirect if each.scope in ("compile", "runtime"))]
    return os.pathsep.join(str(each.artifact.resolve()) for each in needed)
