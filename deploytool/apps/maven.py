"""Fetch Java libraries with `mvn`, so that the user's mirrors and proxies apply."""

from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile

from deploytool.apps.project import run

_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
_ALONE = "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"


def _dependency(coordinates: str) -> str:
    name, _, kind = coordinates.partition("@")
    group, artifact, version = name.split(":")
    return (
        f"<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>"
        f"<type>{kind or 'jar'}</type>{_ALONE if kind else ''}</dependency>"
    )


def fetch(coordinates: Sequence[str], folder: Path) -> None:
    """As in Gradle, `group:name:version` brings its dependencies, and `group:name:version@type` comes alone.

    Each lands as NAME.TYPE. An .aar's classes are also unpacked, as NAME.jar.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pom.xml").write_text(
        "<project><modelVersion>4.0.0</modelVersion><groupId>dev.deploytool</groupId><artifactId>libraries</artifactId>"
        f"<version>1</version><dependencies>{''.join(map(_dependency, coordinates))}</dependencies></project>"
    )
    run("mvn", "--batch-mode", "--quiet", _COPY, "-DoutputDirectory=.", "-Dmdep.stripVersion=true", cwd=folder)
    for library in folder.glob("*.aar"):
        with ZipFile(library) as archive:
            library.with_suffix(".jar").write_bytes(archive.read("classes.jar"))
