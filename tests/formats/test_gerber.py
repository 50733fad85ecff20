from math import pi, sqrt

import pytest
from cad import MM, damaged, edits, write_gerber
from hypothesis import given

from fewrun.errors import InputError
from fewrun.formats.gerber import read_gerber

FLASH = "D10*X0Y0D03*"
SQUARE = "G36*X0Y0D02*G01X4000D01*Y4000D01*X0D01*Y0D01*G37*"
CUT_IN = "G36*X0Y0D02*X4000D01*Y4000D01*X0D01*Y1000D01*X1000D01*Y2000D01*X2000D01*Y1000D01*X1000D01*X0D01*Y0D01*G37*"
DRAWINGS = {
    "ring": ("%ADD10C,2X1*%" + FLASH, 0.75 * pi, (-1, -1, 1, 1)),
    "obround": ("%ADD10O,1X3*%" + FLASH, 2 + pi / 4, (-0.5, -1.5, 0.5, 1.5)),
    "triangle": ("%ADD10P,2X3X90*%" + FLASH, 0.75 * sqrt(3), (-sqrt(0.75), -0.5, sqrt(0.75), 1)),
    "track": ("%ADD10C,1*%D10*X0Y0D02*X3000D01*", 3 + pi / 4, (-0.5, -0.5, 3.5, 0.5)),
    "square pen": ("%ADD10R,1X1*%D10*X0Y0D02*X3000Y3000D01*", 7, (-0.5, -0.5, 3.5, 3.5)),
    "arc": ("%ADD10C,1*%D10*G75*X2000Y0D02*G3X-2000I-2000J0D01*", 2.25 * pi, (-2.5, -0.5, 2.5, 2.5)),
    "quadrant": ("%ADD10C,1*%D10*G74*X2000Y0D02*G02X0Y-2000I2000J0D01*", 1.25 * pi, (-0.5, -2.5, 2.5, 0.5)),
    "old spelling": ("%AMa pad/1.0*21,1,1,1,0,0,0*%%ADD10a pad/1.0*%" + FLASH + "X2000*", 2, (-0.5, -0.5, 2.5, 0.5)),
    "old arc": ("G36*X2000Y0D02*G75G3I-2000J0X2000Y0D01*G37*", 4 * pi, (-2, -2, 2, 2)),
    "no arc mode": ("G36*X0Y0D02*X2000D01*G03X0Y2000I2000*G01Y0*G37*", pi, (0, 0, 2, 2)),
    "disc": ("G75*G36*X2000Y0D02*G02X2000Y0I-2000J0D01*G37*", 4 * pi, (-2, -2, 2, 2)),
    "cut-in": (CUT_IN, 15, (0, 0, 4, 4)),
    "clear": (SQUARE + "%ADD10R,2X2*%%LPC*%" + FLASH + "%LPD*%X-1000Y-1000D03*", 19, (-2, -2, 4, 4)),
    "holes are transparent": (SQUARE + "%ADD10C,2X1*%D10*X2000Y2000D03*", 16, (0, 0, 4, 4)),
    "repeat": ("%ADD10R,1X1*%%SRX3Y2I2J5*%" + FLASH + "%SR*%X-2000D03*", 7, (-2.5, -0.5, 4.5, 5.5)),
    "macro": (
        "%AMPAD*0 note*\n$2=$1x2*21,1,$2,$1,3,0,90*1,0,0.5,0,3*%%ADD10PAD,1*%" + FLASH,
        2 - pi / 16,
        (-0.5, 2, 0.5, 4),
    ),
    "macro line": ("%AMPAD*20,1,1,0,0,3,0,180*%%ADD10PAD*%" + FLASH, 3, (-3, -0.5, 0, 0.5)),
    "macro outline": ("%AMPAD*4,1,3,0,0,2,0,0,1,0,0,90*%%ADD10PAD*%" + FLASH, 1, (-1, 0, 0, 2)),
    "macro polygon": ("%AMPAD*5,1,4,1,0,2,0*%%ADD10PAD*%D10*X1000Y0D03*", 2, (1, -1, 3, 1)),
    "thermal": ("%AMPAD*7,1,0,4,2,0.001,0*%%ADD10PAD*%" + FLASH, 3 * pi - 0.004, (-1, -2, 3, 2)),
}


@pytest.mark.parametrize("name", DRAWINGS)
@pytest.mark.parametrize(("unit", "metres"), [("MM", MM), ("IN", 25.4 * MM)])
def test_areas_and_bounds(tmp_path, name, unit, metres):
    body, area, bounds = DRAWINGS[name]
    figure = read_gerber(write_gerber(tmp_path / "top.gbr", body, unit))
    assert figure.area / metres**2 == pytest.approx(area, rel=1e-3)
    assert [v / metres for v in figure.bounds] == pytest.approx(bounds, abs=2e-3)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "draws nothing"),
        ("%IFother.gbr*%", "line 4: 'IFother.gbr' includes another file"),
        ("%LR45*%" + SQUARE, "turns or scales apertures"),
        ("%IPNEG*%" + SQUARE, "negative"),
        ("\nD11*", "line 5: 'D11'.*undefined aperture"),
        ("%ADD10R,1*%", "needs two values"),
        ("%ADD10C,1*%D10*G75*X2000Y0D02*G03X0Y2000I2000J0D01*", "does not end on its own circle"),
        ("hello*", "no Gerber command"),
        ("X0Y0D03*", "before it selects an aperture"),
        ("%ADD10C,1*%%SRX9999Y9999I1J1*%" + FLASH, "more than 200,000 objects"),
        ("%ADD10C,1", "no closing M02"),
        (SQUARE + SQUARE.removesuffix("G37*"), "region that it never closes"),
    ],
)
def test_mistakes(tmp_path, body, message):
    with pytest.raises(InputError, match=f"top.gbr: .*{message}"):
        read_gerber(write_gerber(tmp_path / "top.gbr", body))


@pytest.mark.parametrize("name", ["arc", "clear", "macro"])
@given(changes=edits)
def test_any_damage_gives_a_figure_or_an_input_error(tmp_path_factory, name, changes):
    file = write_gerber(tmp_path_factory.getbasetemp() / "damaged.gbr", DRAWINGS[name][0])
    file.write_text(damaged(file.read_text(), changes))
    try:
        assert read_gerber(file).is_valid
    except InputError as error:
        assert changes and str(error).startswith(str(file))
