"""What is stored of a study: as a report, as a data frame, and as a trained module."""

from typing import TYPE_CHECKING, Any

from harness.analysis.results import Results
from harness.pipeline.jobs import Jobs
from harness.reporting.report import write_report
from harness.store.records import Store
from harness.study.study import open_without_data
from protocols.load import ProtocolArgument
from protocols.schema import Seed

# These names are quoted below, since `inspect.signature` would evaluate them.
if TYPE_CHECKING:
    from pandas import DataFrame
    from torch.nn import Module


def report(protocol: ProtocolArgument, **settings: Any) -> dict[str, Any]:
    """Write the report of what is stored. It trains nothing, and needs no torch."""
    return write_report(Jobs(open_without_data(protocol, **settings), Store()))


def results(protocol: ProtocolArgument, **settings: Any) -> "DataFrame":  # noqa: UP037
    """Return what is stored of a study as a pandas DataFrame, with the columns of results.csv.

    It takes the settings that the study was run with, and it trains nothing.
    """
    from pandas import DataFrame

    rows = Results(Jobs(open_without_data(protocol, **settings), Store())).rows()
    return DataFrame(rows).astype({"seed": "Int64", "fold": "Int64", "value": float})


def load(
    protocol: ProtocolArgument, model: str, *, seed: Seed | None = None, **settings: Any
) -> "Module":  # noqa: UP037
    """Return a stored training as a torch module, fused and in evaluation mode.

    Call it on uint8 images of shape (images, height, width, 3), whose sides are multiples of 32.
    It returns each image's boxes (xyxy) and scores. Its `detector` is the MMDetection model.
    """
    from harness.deploy.module import TrainedDetector
    from harness.deploy.trained import open_trained

    trained = open_trained(protocol, model, seed, **settings)
    return TrainedDetector(trained.network(), trained.postprocess).eval()
