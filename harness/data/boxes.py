"""The rules for labels that are not plain ships inside their image. Each use is listed."""

import math
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from harness.data.dataset import Image, Problem
from protocols.errors import InputError, unknown

ROUNDING_PX = 0.01
SLIP_SHARE = 0.001


def ships_alone(
    images: list[Image], classes: Sequence[str], where: str, problems: list[Problem]
) -> list[Image]:
    """Keep the boxes of `classes`. With none named there must be one class; but another with one
    box, or under 0.1% of them, is taken for a labeller's slip."""
    counts = Counter(ship.label.lower() for image in images for ship in image.ships)
    if wanted := {each.lower() for each in classes}:
        for name in sorted(wanted - counts.keys()):
            raise unknown("class", name, counts, where)
        for name in sorted(counts.keys() - wanted):
            problems.append(
                Problem(where, f'{counts[name]:,} boxes are of class "{name}"', "left out")
            )
        return [
            replace(image, ships=[ship for ship in image.ships if ship.label.lower() in wanted])
            for image in images
        ]
    (usual, _), (_, runner_up), *_ = [*counts.most_common(), ("", 0), ("", 0)]
    if runner_up > max(1, SLIP_SHARE * counts.total()):
        found = ", ".join(f'"{label}" ({count:,} boxes)' for label, count in counts.most_common(12))
        raise InputError(
            f"{where} has several classes: {found}.",
            f"Say which are ships, as in:  classes=[{usual}]",
        )
    problems += [
        Problem(image.file, f'a box has the class "{ship.label}"', "kept as a ship")
        for image in images
        for ship in image.ships
        if ship.label.lower() != usual
    ]
    return images


def fit_boxes(image: Image, problems: list[Problem]) -> Image:
    """Turn inverted boxes round, cut boxes at the image's edge, and leave out those of no area."""
    ships = []
    for ship in image.ships:
        x, y, w, h = ship.box_xywh
        x0, x1 = sorted(min(max(end, 0.0), image.width) for end in (x, x + w))
        y0, y1 = sorted(min(max(end, 0.0), image.height) for end in (y, y + h))
        box = float(x0), float(y0), float(x1 - x0), float(y1 - y0)
        usable = math.isfinite(x + y + w + h) and x1 > x0 and y1 > y0
        moved = math.dist(box, ship.box_xywh) > ROUNDING_PX
        if usable:
            ships.append(replace(ship, box_xywh=box) if moved else ship)
        if not usable:
            fault, action = "has no area inside the image", "left out"
        elif w < 0 or h < 0:
            fault, action = "is inverted", "turned round"
        elif moved:
            fault, action = "reaches past the image", "cut at the edge"
        else:
            continue
        problems.append(Problem(image.file, f"the box {x:g}, {y:g}, {w:g}, {h:g} {fault}", action))
    return replace(image, ships=ships)
