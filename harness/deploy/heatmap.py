"""Draws heat maps of trained models' layers, as a figure for a paper."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.analysis.provenance import Provenance, caption_of_test
from harness.data.dataset import Image
from harness.progress import say
from harness.reporting.image_choice import choose_images
from harness.reporting.marks import ship_box, shown_pixels
from harness.store.files import atomic_write
from harness.store.identity import code_digest, digest
from harness.store.places import REPORTS
from harness.study.models import LAYER_SECTIONS
from harness.task import Task
from protocols.errors import InputError
from protocols.figures import HeatMethod, Images
from protocols.load import ProtocolArgument
from protocols.rules import check_reference
from protocols.schema import Seed, split_reference
from reports.charts import Chart
from reports.fonts import fonts_for
from reports.gallery import Box, Panel, gallery, heat_over

if TYPE_CHECKING:
    from torch.nn import Module

    from harness.deploy.trained import Trained
    from harness.engine.network import Network

MAX_ROWS = 9
METHODS = {
    "activation": ("Activation", "the mean absolute value of the layer's channels"),
    "gradcam": ("Grad-CAM", "Grad-CAM of the sum of the detections' scores"),
    "layercam": ("LayerCAM", "LayerCAM of the sum of the detections' scores"),
}


def heatmap(
    protocol: ProtocolArgument,
    models: Sequence[str],
    *,
    layers: str | Sequence[str] = (),
    images: Images = 4,
    test: str | None = None,
    method: HeatMethod = "activation",
    seed: Seed | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Draw heat maps of trained models' layers on some test images.

    models: rows of the protocol, other models, or files of your own
    layers: named layers such as P3, or dotted paths of modules; else those that a variant changes.
      A layer with an inserted module is drawn before and after that module
    images: a count, a list of names, or counts such as {inshore: 2, offshore: 2}
    test: a test or a slice of one, such as ssdd:inshore; else the first test after validation
    method: activation, gradcam or layercam
    seed: which training to take; else the first
    """
    from harness.deploy.trained import open_trained
    from reports.paper import Paper

    if not models:
        raise InputError("models is empty.", "Name one, as in models=[tpnet]")
    if isinstance(layers, str):  # as the command line gives it, with or without brackets
        layers = re.findall(r"[\w.]+", layers)
    trained = [open_trained(protocol, model, seed, **settings) for model in dict.fromkeys(models)]
    jobs, split = trained[0].jobs, trained[0].run.split
    test = test or jobs.study.final_tests[0]
    check_reference(jobs.protocol, test)
    if not (chosen := choose_images(jobs.study, test, images, split=split)):
        raise InputError(f"the test {test} has no such images to draw.", "Choose another test=")
    pixels = [shown_pixels(image, jobs.protocol.test(test)) for image in chosen]
    heats = _heats(trained, layers or _changed_layers(trained), pixels, test, method)
    ships = [_ground_truth(image, jobs.study.task) for image in chosen]
    maps = [
        {"row": row, "image": image.name, "peak": float(heat.max()), **_on_ships(heat, boxes)}
        for row, row_heats in heats.items()
        for image, boxes, heat in zip(chosen, ships, row_heats, strict=True)
    ]
    rows = [[Panel(i.name, p, boxes) for i, p, boxes in zip(chosen, pixels, ships, strict=True)]]
    rows += [
        [Panel("", heat_over(*pair), []) for pair in zip(pixels, row_heats, strict=True)]
        for row_heats in heats.values()
    ]
    heading, meaning = METHODS[method]
    chart = Chart(
        f"heatmap_{method}",
        f"{heading} maps on {caption_of_test(jobs.study, test)}",
        [test],
        gallery(rows, ["Ground truth", *heats])._replace(points=maps),
        f"The heat is {meaning}, in the training of seed {trained[0].run.seed}. Each panel runs "
        "from 0 (dark) to its own peak (yellow), so two panels' colours are not on one scale.",
    )
    flags, labels = _provenance(trained, test)
    if (fonts := fonts_for(f"{chart.title}{maps}{labels}")).missing:
        say(fonts.advice)
    widths = jobs.protocol.column_widths_mm
    name = digest([chart.title, maps, flags, labels, fonts, widths, code_digest(__name__)])[:8]
    folder = jobs.store.root / REPORTS / f"{jobs.study.source.name}_heatmap-{name}"
    with atomic_write(folder) as tmp:
        Paper(tmp, widths, fonts).add_figure(chart, flags, labels)
    files = sorted(str(path) for path in folder.rglob("*") if path.is_file())
    return {"title": chart.title, "flags": flags, "maps": maps, "files": files}


def _changed_layers(trained: Sequence[Trained]) -> list[str]:
    sections = (one.model.config.get(key) or {} for one in trained for key in LAYER_SECTIONS)
    return list(dict.fromkeys(name for section in sections for name in section))


def _heats(
    trained: Sequence[Trained],
    layers: Sequence[str],
    pixels: Sequence[np.ndarray],
    test: str,
    method: HeatMethod,
) -> dict[str, list[np.ndarray]]:
    """Returns each row's heat on each image."""
    from harness.engine.inspection.heatmaps import image_heats
    from harness.engine.network import Postprocess

    heats: dict[str, list[np.ndarray]] = {}
    for one in trained:
        if one.model.entry.origin == "classical":
            raise InputError(f"{one.model.name} has no layers.", "Name a model that is trained.")
        network, protocol = one.network(), one.jobs.protocol
        if method != "activation" and network.is_upstream:
            raise InputError(
                f"{one.model.name} is one of MMDetection's models, whose scores have no gradient.",
                "Use method=activation",
            )
        modules = _modules(one, network, layers)
        if len(heats) + len(modules) > MAX_ROWS:
            raise InputError(
                f"a figure has room for {MAX_ROWS} rows of heat maps.",
                "Name fewer layers or models.",
            )
        kept = Postprocess(protocol.scoring.score_floor, protocol.scoring.max_detections)
        settings = protocol.tests[split_reference(test)[0]]
        fill, canvas = one.loaded.fill, one.loaded.canvas(settings)
        by_image = [
            image_heats(network, modules, image, settings, fill, method, kept, canvas)
            for image in pixels
        ]
        is_repeated = sum(other.model.title == one.model.title for other in trained) > 1
        title = one.model.name if is_repeated else one.model.title
        heats |= {f"{title}, {row}": [maps[row] for maps in by_image] for row in modules}
    return heats


def _modules(trained: Trained, network: Network, layers: Sequence[str]) -> dict[str, Module]:
    """Returns the modules to draw, by the words that follow the model's title."""
    from harness.engine.inspection.heatmaps import find_layer, named_layers

    if not layers:
        raise InputError(
            "no layer is named.",
            f"Add layers=[...]. {trained.model.name} has: {', '.join(named_layers(network))}",
        )
    modules: dict[str, Module] = {}
    inserted = trained.model.config.get("insert") or {}
    for name in layers:
        module = find_layer(network, name, trained.model.name)
        if name in inserted:
            stages = zip(("before", "after"), module.children(), strict=True)
            modules |= {f"{name} {when} {inserted[name]['type']}": part for when, part in stages}
        else:
            modules[name] = module
    return modules


def _ground_truth(image: Image, task: Task) -> list[Box]:
    return [ship_box(ship, "ground truth", task) for ship in image.ships if not ship.crowd]


def _on_ships(heat: np.ndarray, ships: Sequence[Box]) -> dict[str, float | None]:
    """Returns the share of the heat that lies in the ships' boxes, and their share of the area."""
    inside = np.zeros(heat.shape, bool)
    for (x, y, w, h), _, _, corners, _ in ships:
        if corners:
            import cv2

            points = np.rint(np.reshape(corners, (4, 2)) - 0.5).astype(np.int32)
            cv2.fillPoly(inside.view(np.uint8), [points], (1,))
        else:
            inside[max(round(y), 0) : round(y + h), max(round(x), 0) : round(x + w)] = True
    share = float(heat[inside].sum() / heat.sum()) if heat.any() else None
    return {"heat_on_ships": share, "area_of_ships": float(inside.mean())}


def _provenance(trained: Sequence[Trained], test: str) -> tuple[list[str], dict[str, str]]:
    flags: list[str] = []
    models = []
    for one in trained:
        provenance = Provenance(one.jobs)
        flags += provenance.flags([test])
        models.append(f"{one.model.title}: {provenance.model_label(one.model)}")
    labels = {"Data": provenance.data_label([test]), "Recipe": provenance.recipe_label}
    return list(dict.fromkeys(flags)), labels | {"Models": "; ".join(models)}
