"""Builds the extension on the limited API, so that one wheel serves every CPython from 3.10 on."""

from glob import glob

import numpy
from setuptools import Extension, setup

setup(
    ext_modules=[
        Extension(
            "awp_edge._native",
            sources=sorted(glob("client/c/*.c") + glob("client/python/native/*.c")),
            depends=sorted(glob("client/c/*.h") + glob("client/python/native/*.h")),
            include_dirs=["client/c", numpy.get_include()],
            extra_compile_args=["-std=c11", "-fvisibility=hidden"],
            py_limited_api=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
