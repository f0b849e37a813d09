"""The files that a cluster names: its own template and its cluster-init projects."""

import configparser
import re
from pathlib import Path

from hpcctl.site.cluster_model import Project
from hpcctl.site.encoding import decode
from hpcctl.site.findings import Finding, KeyPath, UnreadableError
from hpcctl.site.ssh_key import PRIVATE_KEY
from hpcctl.site.validation import Validated

CLUSTER_SECTION = re.compile(r"(?im)^[ \t]*\[cluster[ \t]+([^\]\n]+?)[ \t]*\]")
_MAX_BYTES = 1024 * 1024
_HINT = "paths are relative to the site file; a project is a folder with project.ini and specs/"


def read_attachments(validated: Validated, folder: Path) -> None:
    def refuse(path: KeyPath, name: str, error: Exception) -> None:
        if path not in validated.broken:
            message = f"cannot use {name}: {getattr(error, 'strerror', None) or error}"
            validated.findings.append(Finding("error", "attachment", path, message, _HINT))
        validated.broken.add(path)

    for key, cluster in validated.site.clusters.items():
        template, projects = "", []
        try:
            template = _read_template(folder / cluster.template) if cluster.template else ""
        except (OSError, ValueError, UnreadableError) as error:
            refuse(("clusters", key, "template"), cluster.template or "", error)
        for index, name in enumerate(cluster.projects):
            try:
                projects.append(_read_project(folder / name))
            except (OSError, ValueError, UnreadableError) as error:
                refuse(("clusters", key, "projects", index), name, error)
        cluster.attach(template, tuple(sorted(projects, key=lambda project: project.name)))


def _read(file: Path, budget: int) -> bytes:
    with file.open("rb") as stream:
        content = stream.read(budget + 1)
    if len(content) > budget:
        raise ValueError("it is larger than 1 MiB; have a script download big files")
    if PRIVATE_KEY.search(content.decode(errors="replace")):
        raise ValueError(f"{file.name} holds a private key, which would go into the state")
    return content


def _read_template(file: Path) -> str:
    text = decode(_read(file, _MAX_BYTES))
    if not CLUSTER_SECTION.search(text):
        raise ValueError("it has no [cluster NAME] section")
    return text


def _read_project(folder: Path) -> Project:
    files, budget = {}, _MAX_BYTES
    contents = (file for part in ("specs", "blobs") for file in (folder / part).rglob("*"))
    for file in (folder / "project.ini", *sorted(filter(Path.is_file, contents))):
        name = file.relative_to(folder).as_posix()
        if not any(part.startswith(".") for part in name.split("/")):
            files[name] = _read(file, budget)
            budget -= len(files[name])
            if "/scripts/" in name and re.match(rb"(\xef\xbb\xbf#!|#![^\n]*\r\n)", files[name]):
                raise ValueError(f"{name} has a BOM or Windows line ends, so Linux cannot run it")
    settings = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        settings.read_string(decode(files["project.ini"]))
        name, version = settings["project"]["name"], settings["project"]["version"]
    except (configparser.Error, KeyError):
        raise ValueError("project.ini has no [project] with a name and a version") from None
    if not re.fullmatch(r"\w[\w.-]* \w[\w.-]*", f"{name} {version}", re.ASCII):
        raise ValueError("its name and version may hold only letters, digits and _ . -")
    return Project(name, version, files)
