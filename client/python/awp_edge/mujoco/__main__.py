"""Serves a MuJoCo model through awp-edge, with its cameras and sensors. Other flags go to `awp-edge run`."""

import argparse
import sys
import tomllib
from pathlib import Path

import mujoco

from .._native import Error
from . import serve

parser = argparse.ArgumentParser(prog="python -m awp_edge.mujoco", description=__doc__, allow_abbrev=False)
parser.add_argument("model", metavar="MODEL.xml")
parser.add_argument("--settings", type=Path, metavar="FILE.toml", help="keys to lay over the configuration")
parser.add_argument("--rate-hz", type=float, default=250, help="of the servo; default: 250")
args, flags = parser.parse_known_args()
try:
    settings = tomllib.loads(args.settings.read_text()) if args.settings else None
    serve(mujoco.MjModel.from_xml_path(args.model), settings=settings, rate_hz=args.rate_hz, flags=flags)
except (Error, OSError, ValueError) as error:
    sys.exit(str(error))
