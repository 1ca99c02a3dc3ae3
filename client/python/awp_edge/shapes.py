"""Fits capsules around the collision meshes of a URDF, for `shapes` in [arm.collision]."""

import argparse
import json
import os
import sys
import xml.etree.ElementTree as xml
from pathlib import Path

import numpy as np

try:
    import trimesh

    from ._capsules import Floats, cover
except ModuleNotFoundError as missing:
    raise SystemExit(f"{missing}: install awp-edge[shapes]") from None

_MAX_CAPSULES = 100  # of a link


def _find(name: str, urdf: Path, packages: list[Path]) -> Path:
    """A package is looked for where the user says, where ROS does, and above the URDF."""
    if not name.startswith("package://"):
        places = [urdf.parent / name.removeprefix("file://")]
    else:
        path = name.removeprefix("package://")
        roots = [*packages, *map(Path, filter(None, os.getenv("ROS_PACKAGE_PATH", "").split(":")))]
        roots += [Path(prefix, "share") for prefix in os.getenv("AMENT_PREFIX_PATH", "").split(":") if prefix]
        places = [root / path for root in [*roots, *urdf.parents]]
        places += [root / path.partition("/")[2] for root in [*packages, *urdf.parents[:2]]]
    for place in places:
        if place.is_file():
            return place
    raise ValueError(f"there is no mesh {name}: name the folder of its package with --packages")


def _vector(element: xml.Element | None, attribute: str, default: str) -> Floats:
    text = default if element is None else element.get(attribute, default)
    vector = np.array(text.split(), float)
    if vector.shape != (3,) or not np.isfinite(vector).all():
        raise ValueError(f'{attribute}="{text}" must be three numbers')
    return vector


def _triangles(link: xml.Element, urdf: Path, packages: list[Path]) -> list[Floats]:
    """Each of the link's meshes, in its frame."""
    meshes = []
    for collision in link.iterfind("{*}collision"):
        if (mesh := collision.find("{*}geometry/{*}mesh")) is None:
            continue
        path, origin = _find(mesh.get("filename", ""), urdf, packages), collision.find("{*}origin")
        try:
            loaded = trimesh.load_mesh(path, process=False)
            if loaded.units:
                loaded.convert_units("meters")
        except Exception as error:  # each format's reader has its own
            raise ValueError(f"cannot read {path}: {error}") from error
        if len(loaded.faces) == 0:
            raise ValueError(f"{path} has no triangles")
        turn = trimesh.transformations.euler_matrix(*_vector(origin, "rpy", "0 0 0"))[:3, :3]
        meshes.append(loaded.triangles * _vector(mesh, "scale", "1 1 1") @ turn.T + _vector(origin, "xyz", "0 0 0"))
    return meshes


def _fit(urdf: Path, packages: list[Path], tolerance: float) -> str:
    tables = []
    for link in xml.parse(urdf).iterfind("{*}link"):
        name = link.get("name", "").strip()
        try:
            meshes = _triangles(link, urdf, packages)
            capsules = cover(np.concatenate(meshes), tolerance, _MAX_CAPSULES) if meshes else []
        except ValueError as error:
            raise ValueError(f"link {name}: {error}") from error
        if capsules:
            print(f"{name}: {len(capsules)} capsules", file=sys.stderr)
        elif link.find("{*}collision") is None:
            print(f"{name}: no <collision>, so it is not guarded", file=sys.stderr)
        tables += [
            f"[[shape]]\nlink = {json.dumps(name, ensure_ascii=False)}\ncapsule_from_m = {capsule.ends[0].tolist()}\n"
            f"capsule_to_m = {capsule.ends[1].tolist()}\nradius_m = {capsule.radius}\n"
            for capsule in capsules
        ]
    if not tables:
        raise ValueError("no <collision> has a mesh, so it needs no shapes")
    header = f"# Each link's meshes, covered to within about {1e3 * tolerance:g} mm. Fit them again when one changes.\n"
    return "\n".join([header, *tables])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m awp_edge.shapes", description=__doc__)
    parser.add_argument("urdf", type=Path)
    parser.add_argument("output", type=Path, help="a TOML file that does not exist yet")
    parser.add_argument("--tolerance", type=float, default=0.012, help="how far a capsule may stand out, in metres")
    parser.add_argument("--packages", type=Path, action="append", default=[], help="where package:// starts")
    args = parser.parse_args()
    if not 0.002 <= args.tolerance <= 0.1:
        parser.error("--tolerance must be from 0.002 to 0.1 m")
    if args.output.exists():
        parser.error(f"{args.output} exists, and may hold your edits: remove it, or name another file")
    try:
        args.output.write_text(_fit(args.urdf.absolute(), args.packages, args.tolerance), encoding="utf-8")
    except (OSError, ValueError, xml.ParseError) as error:
        sys.exit(f"{args.urdf}: {error}")


if __name__ == "__main__":
    main()
