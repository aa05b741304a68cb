"""Converts people and worlds to static meshes, the only kind that AirSim can spawn and move.

A person is three meshes, so that the head can turn independently, and it and the face have segmentation colours.
"""

from __future__ import annotations

import re
import zlib
from dataclasses import replace

import numpy as np

from veilwing.core.pose import Pose
from veilwing.sim.people.figure import Figure
from veilwing.sim.people.skeleton import Stance
from veilwing.sim.rendering.mesh import Mesh, Part, grid_triangles
from veilwing.sim.world.world import World

PREFIX = "Veilwing_"
PIECES = ("body", "head", "face")
_MIN_TEXTURE_WEIGHT = 0.25  # a triangle with a lower mean blend weight gets the base colour
_NECK_MIDDLE, _NECK_RADII = (-0.104, 0, 0.08), (0.056, 0.051, 0.11)  # metres, in the head frame


def world_asset(world: World) -> str:
    """Returns a world's Unreal asset name, which includes a hash of its model and its props if it has any."""
    suffix = f"_{zlib.crc32(repr(world.props).encode()):08x}" if world.props else ""
    name = f"{_plain(world.name)}_{world.source.digest[:8]}" if world.source else world.name
    return PREFIX + name + suffix


def person_asset(portrait_name: str, piece: str) -> str:
    """Returns the asset name of one of a person's `PIECES`. Unreal allows only letters, digits and underscores."""
    plain = _plain(portrait_name)
    return f"{PREFIX}{plain}_{zlib.crc32(portrait_name.encode()):08x}_{piece}"


def piece_poses(figure: Figure, stance: Stance) -> dict[str, Pose]:
    """Returns the world (NED) pose of each of a person's meshes.

    The rigid body takes 40% of the head's yaw, as the shoulders would.
    """
    yaw = stance.heading + 0.4 * stance.head_yaw
    body = Pose.of((*stance.position, stance.ground), (np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)))
    head = body @ figure.head(0.6 * stance.head_yaw, stance.head_pitch)
    return {"body": body, "head": head, "face": head}


def pieces_of(figure: Figure) -> dict[str, Mesh]:
    """Splits a figure into body, head and face meshes, each facing along x.

    The body's origin is between the feet. That of the head and the face is between the eyes.
    """
    (skin, *others), eyes = figure.standing(), figure.head()
    on_head = [mesh for mesh in others if mesh.texture[0, 0, 3] >= Part.HEADWEAR]
    on_body = [mesh for mesh in others if mesh not in on_head]
    size = skin.texture.shape[1::-1]
    x, y = (skin.mapping[:, :2] * size).astype(int).clip(0, np.subtract(size, 1)).T
    in_face = ((skin.texture[y, x, 3] >= Part.FACE) & (skin.mapping[:, 2] > 0.5))[skin.triangles].all(axis=1)
    head, face = _merged([_submesh(skin, ~in_face), *on_head]), _merged([_submesh(skin, in_face)])
    return {
        "body": _merged([*on_body, _transformed(_neck(skin), eyes)]),
        "head": _transformed(head, eyes.inverse()),
        "face": _transformed(face, eyes.inverse()),
    }


def _plain(name: str) -> str:
    return re.sub("[^A-Za-z0-9]+", "_", name)[:40]


def _neck(skin: Mesh) -> Mesh:
    """Returns an ellipsoid of plain skin that fills the gap under a turned head."""
    down, around = np.meshgrid(np.linspace(0.1, np.pi - 0.1, 12), np.linspace(0, 2 * np.pi, 17), indexing="ij")
    rays = np.dstack([np.sin(down) * np.cos(around), -np.sin(down) * np.sin(around), -np.cos(down)]).reshape(-1, 3)
    outward = rays * (1, 1, 0) / np.sin(down).reshape(-1, 1)  # horizontal normals, so it shades as a cylinder
    return Mesh(_NECK_MIDDLE + rays * _NECK_RADII, outward, grid_triangles(*down.shape), 0 * rays, skin.texture)


def _submesh(mesh: Mesh, triangles: np.ndarray) -> Mesh:
    return replace(mesh, triangles=mesh.triangles[triangles])


def _transformed(mesh: Mesh, pose: Pose) -> Mesh:
    return replace(mesh, points=pose.apply(mesh.points), normals=mesh.normals @ pose.rotation.T)


def _merged(meshes: list[Mesh]) -> Mesh:
    """Merges meshes into one with an ordinary texture atlas, since other renderers have no per-vertex blend weight."""
    width, height = max(mesh.texture.shape[1] for mesh in meshes), sum(len(mesh.texture) for mesh in meshes)
    corners, rows, top = [], [], 0
    for mesh in meshes:
        size, mapping = np.array(mesh.texture.shape[1::-1]), mesh.mapping[mesh.triangles]
        textured = mapping[..., 2:].mean(axis=1, keepdims=True) > _MIN_TEXTURE_WEIGHT
        uv = ((textured * mapping[..., :2] * size).clip(0.5, size - 0.5) + (0, top)) / (width, height)
        corners.append(np.dstack([mesh.points[mesh.triangles], mesh.normals[mesh.triangles], uv]).reshape(-1, 8))
        rows.append(np.pad(mesh.texture, ((0, 0), (0, width - size[0]), (0, 0)), "edge"))
        top += size[1]
    vertices, triangles = np.unique(np.vstack(corners), axis=0, return_inverse=True)
    mapping = np.column_stack([vertices[:, 6:], np.ones(len(vertices))])
    return Mesh(vertices[:, :3], vertices[:, 3:6], triangles.reshape(-1, 3), mapping, np.vstack(rows))
