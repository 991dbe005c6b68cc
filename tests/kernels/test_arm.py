"""The kernels' code for 8 lanes, which Arm gets, compiles for aarch64. Nothing here runs it."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import pkgutil, re, sys
import llvmlite.binding as llvm, numba, pytest
import sfumato.kernels

assert pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]]) == 0  # which compiles them
llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
machine = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine(features="+neon")
for found in pkgutil.iter_modules(sfumato.kernels.__path__):
    for name, kernel in vars(pkgutil.resolve_name(f"sfumato.kernels.{found.name}")).items():
        if isinstance(kernel, numba.core.dispatcher.Dispatcher) and kernel.targetoptions.get("nogil"):
            text = kernel.inspect_llvm(kernel.signatures[0])
            text = text.replace("llvm.x86.atomic", "counted")  # numba's reference counts
            assert "llvm.x86" not in text, name
            module = llvm.parse_assembly(re.sub(r'"target-(cpu|features)"="[^"]*"', "", text))
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            print("compiled", name, bool(re.search(r"v\\d+\\.(4s|2d)", machine.emit_assembly(module))))
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere the other tests do this")
def test_every_kernel_compiles_for_neon(tmp_path):
    cold = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "+sse4.1"}
    tests = [str(Path(__file__).with_name("test_kernels.py")), "-k", "not everything and not 131"]
    printed = subprocess.check_output(
        [sys.executable, "-c", PROGRAM, *tests], env=os.environ | cold, text=True
    )
    assert printed.count(" True") > 20
