"""Compiles the kernels. Everything else about the package is in pyproject.toml."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

KERNELS = Path("reducer/kernels")
# A call to another compiled module is a Python call, so a kernel is compiled with its own copy of those of these that
# it imports. One may import those after it.
SHARED = ["json_tokens", "memory", "mixing"]
DIRECTIVES = "wraparound=False,show_performance_hints=False"
# MinHash is four times as fast with SSE4's vector multiply. pyarrow's wheels need SSE4.2 as well.
FLAGS = ["-O3", "-g0", "-w", *["-msse4.2"] * (platform.machine() == "x86_64"), *os.environ.get("CFLAGS", "").split()]
# Bounds checks make a helper look too large to inline, and a call copies each view that it is passed.
FLAGS.append("-DCYTHON_INLINE=inline __attribute__((always_inline))")
NO_COMPILER = """
reducer needs a C compiler and Python's headers to install from source, and they were not found.
  Debian, Ubuntu:  apt-get install gcc python3-dev
  Fedora:          dnf install gcc python3-devel
  macOS:           xcode-select --install
Or install a wheel, which needs neither."""


def joined(kernel: Path) -> str:
    """Shared functions go last, so that errors have the kernel's own line numbers. A base class must come first."""
    source = kernel.read_text(encoding="utf-8")
    for shared in SHARED:
        first, *rest = re.split(rf"(?m)^from reducer\.kernels\.{shared} import .*$", source)
        if rest:
            text, after = (KERNELS / f"{shared}.py").read_text(encoding="utf-8"), "".join(rest)
            source = first + (text + after if "\nclass " in text else after + text)
    return source


def write_if_changed(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.write_text(text, encoding="utf-8")


class BuildKernels(build_ext):
    """Runs Cython only when a kernel is built, so that an sdist holds no generated C. Uses every core."""

    def finalize_options(self) -> None:
        super().finalize_options()
        if self.editable_mode:  # pip gives it new folders, and the next `build_ext --inplace` would start afresh.
            usual = f"{self.plat_name}-{sys.implementation.cache_tag}"
            self.build_lib, self.build_temp = f"build/lib.{usual}", f"build/temp.{usual}"

    def build_extensions(self) -> None:
        probe = Path(self.build_temp, "probe.c")
        write_if_changed(probe, "#include <Python.h>\n")
        try:
            self.compiler.compile([str(probe)], self.build_temp)
        except (CCompilerError, ExecError, OSError):
            raise PlatformError(NO_COMPILER) from None
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()

    def build_extension(self, extension: Extension) -> None:
        kernel = Path(extension.sources[0])
        source = Path("build/kernels", kernel.name)
        write_if_changed(source, joined(kernel))
        translated = source.with_suffix(".c")
        if not translated.exists() or translated.stat().st_mtime_ns < source.stat().st_mtime_ns:
            call = [sys.executable, "-m", "cython", "-3", "-X", DIRECTIVES, "--module-name", extension.name, source]
            if subprocess.run(call).returncode:
                translated.unlink(missing_ok=True)
                raise ExecError(f"Cython cannot compile {kernel}.")
        extension.sources = [str(translated)]
        super().build_extension(extension)


setup(
    cmdclass={"build_ext": BuildKernels},
    ext_modules=[
        Extension(f"reducer.kernels.{path.stem}", [path.as_posix()], extra_compile_args=FLAGS)
        for path in sorted(KERNELS.glob("[a-z]*.py"))
        if path.stem not in SHARED
    ],
)
