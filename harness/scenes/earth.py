"""From a scene's pixels to WGS 84, and to GeoJSON (RFC 7946)."""

from collections.abc import Callable
from typing import Any

import numpy as np

Locate = Callable[[np.ndarray], np.ndarray]  # from (..., 2) of x and y to longitude and latitude
EQUATOR_M, ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669437999014
DEGREE_DIGITS = 7


def locator(file: Any) -> Locate | None:
    """By a rasterio file's transform, or by its control points, as a Sentinel-1 GRD has."""
    from rasterio.transform import AffineTransformer, GCPTransformer
    from rasterio.warp import transform

    points, crs = file.gcps
    if mapped := bool(file.crs) and not file.transform.is_identity:
        crs = file.crs
    if not (crs and (crs.is_geographic or crs.is_projected) and (mapped or len(points) >= 3)):
        return None
    if not mapped and crs.is_geographic:  # so that a scene across the antimeridian stays whole
        for point in points:
            point.x = points[0].x + _wrapped(point.x - points[0].x)
    affine = file.transform

    def locate(xy: np.ndarray) -> np.ndarray:
        if not xy.size:
            return xy
        x, y = xy.reshape(-1, 2).T
        with AffineTransformer(affine) if mapped else GCPTransformer(points, tps=True) as onto:
            east, north = onto.xy(y, x, offset="ul")
        longitude, latitude = transform(crs, "EPSG:4326", east, north)
        return np.stack([_wrapped(np.array(longitude)), latitude], axis=-1).reshape(xy.shape)

    return locate


def _wrapped(degrees: Any) -> Any:
    return (degrees + 180) % 360 - 180


def metres(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between nearby places, by the ellipsoid's two radii of curvature there."""
    latitude = np.radians(a[..., 1] + b[..., 1]) / 2
    squeeze = 1 - ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    east = np.radians(_wrapped(b[..., 0] - a[..., 0])) * np.cos(latitude) / squeeze**0.5
    north = np.radians(b[..., 1] - a[..., 1]) * (1 - ECCENTRICITY_SQUARED) / squeeze**1.5
    return EQUATOR_M * np.hypot(east, north)


def pixel_m(locate: Locate, width: int, height: int) -> float:
    """The side of a square with the area of the scene's central pixel."""
    centre, *beside = locate(np.array([[0, 0], [1, 0], [0, 1]]) + np.array([width, height]) / 2)
    return float(np.sqrt(metres(centre, np.array(beside)).prod()))


def features(
    locate: Locate, boxes_xyxy: np.ndarray, scores: np.ndarray, source: str
) -> list[dict[str, Any]]:
    rings = locate(boxes_xyxy[:, [[0, 1], [0, 3], [2, 3], [2, 1], [0, 1]]])
    centres = locate((boxes_xyxy[:, :2] + boxes_xyxy[:, 2:]) / 2)
    found = []
    for ring, centre, score in zip(rings, centres, scores.tolist(), strict=True):
        properties = {
            "source": source,
            "score": score,
            "longitude": round(float(centre[0]), DEGREE_DIGITS),
            "latitude": round(float(centre[1]), DEGREE_DIGITS),
            "width_m": round(float(metres(ring[0], ring[3])), 1),
            "height_m": round(float(metres(ring[0], ring[1])), 1),
        }
        ring[:, 0] = centre[0] + _wrapped(ring[:, 0] - centre[0])
        (x0, y0), (x1, y1) = ring[1] - ring[0], ring[2] - ring[1]
        anticlockwise = ring if x0 * y1 > x1 * y0 else ring[::-1]
        outline = {"type": "Polygon", "coordinates": [anticlockwise.round(DEGREE_DIGITS).tolist()]}
        found.append({"type": "Feature", "geometry": outline, "properties": properties})
    return found
