"""Models for the openEMS program (Debian's `openems`), written as its XML. Lengths are in mm."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from benchmarks.common import measured

INSTALLED = shutil.which("openEMS") is not None


def spectrum(path, frequencies):
    """Of a probe's file, one-sided as openEMS's own are. Shape (frequencies, columns)."""
    times, *columns = np.loadtxt(path, comments="%", unpack=True)
    return 2 * (times[1] - times[0]) * np.exp(-2j * np.pi * np.outer(frequencies, times)) @ np.transpose(columns)


def child(parent, tag, **attributes):
    return ElementTree.SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})


class Model:
    def __init__(self, lines, band, walls, steps=10**7, end=1e-30):
        """`walls` is in the order xmin, xmax, ymin and so on. `end` is the share of the energy at which to stop."""
        self.root = ElementTree.Element("openEMS")
        fdtd = child(self.root, "FDTD", NumberOfTimesteps=steps, endCriteria=end, f_max=band[1])
        child(fdtd, "Excitation", Type=0, f0=sum(band) / 2, fc=(band[1] - band[0]) / 2)
        child(fdtd, "BoundaryCond", **dict(zip([a + e for a in "xyz" for e in ("min", "max")], walls, strict=True)))
        structure = child(self.root, "ContinuousStructure", CoordSystem=0)
        self.properties = child(structure, "Properties")
        grid = child(structure, "RectilinearGrid", DeltaUnit=1e-3, CoordSystem=0)
        for axis, own in zip("XYZ", lines, strict=True):
            child(grid, f"{axis}Lines").text = ",".join(map(str, own))

    def add(self, kind, name, low=None, high=None, radius=None, material=None, **attributes):
        """A box from `low` to `high`, or a sphere about the origin. Later ones lie on top."""
        item = child(self.properties, kind, Name=name, **attributes)
        if material:
            child(item, "Property", **material)
        primitives, priority = child(item, "Primitives"), len(self.properties)
        if radius:
            child(child(primitives, "Sphere", Priority=priority, Radius=radius), "Center", X=0, Y=0, Z=0)
        else:
            box = child(primitives, "Box", Priority=priority)
            for tag, corner in (("P1", low), ("P2", high)):
                child(box, tag, **dict(zip("XYZ", corner, strict=True)))
        return item

    def run(self, folder, threads):
        """Returns cells × steps, the seconds of stepping and of the whole program, and its peak memory."""
        ElementTree.ElementTree(self.root).write(Path(folder, "model.xml"))
        command = ["openEMS", "model.xml", "--engine=multithreaded", f"--numThreads={threads}"]
        printed, seconds, peak = measured(command, cwd=folder)
        numbers = re.findall(r"[\d.]+(?:e[-+]\d+)?", printed[printed.rindex("Time for") :])
        steps, cells, stepping = map(float, numbers[:3])
        return cells * steps, stepping, seconds, peak
