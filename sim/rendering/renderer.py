"""Headless rendering with moderngl on EGL: colour, depth and labels in one pass."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import moderngl
import numpy as np

from veilwing.core.camera import StereoCamera
from veilwing.core.errors import RigError
from veilwing.core.pose import Pose
from veilwing.sim.rendering.mesh import Mesh, Part
from veilwing.sim.rendering.scenery import solid_triangles, surfaces_of
from veilwing.sim.rendering.shadows import SUN_GLSL, ShadowMap, defining
from veilwing.sim.rendering.surfaces import SurfacePass
from veilwing.sim.world.world import Lighting

_NEAR_M, _FAR_M = 0.05, 100.0  # the far plane lies further out in a world that is larger
_MAX_LAMPS = 8
_FAR_PX_PER_METRE = 170  # below this, a mesh's far triangles are off by at most a pixel or two
_GL_UNSIGNED_INT = 0x1405

_VERTEX = f"""
#version 330
uniform mat4 to_clip;
uniform vec3 lamps[{_MAX_LAMPS}], daylight;
uniform int lamp_count;
uniform float ambient, brightness;
in vec3 point, normal, mapping;
out vec4 mapping_and_light;
{SUN_GLSL}
#ifdef PER_PIXEL
out vec4 sun;  // its map's coordinates, and its light
#endif
void main() {{
    gl_Position = to_clip * vec4(point, 1);
    float light = 1.0;
#ifdef PER_PIXEL
    sun = vec4(sun_coordinates(point, normal), brightness * max(0.0, -dot(normal, daylight)));
#endif
    if (normal != vec3(0)) {{
        vec3 n = normalize(normal);
#if defined(PER_PIXEL)
        light = ambient;
#elif defined(SHADOWS)
        light = ambient + max(0.0, -dot(n, daylight)) * sunlit(sun_coordinates(point, n));
#else
        light = ambient + max(0.0, -dot(n, daylight));
#endif
        for (int i = 0; i < lamp_count; i++) {{
            vec3 ray = lamps[i] - point;
            light += 2.0 * max(0.0, 0.2 + 0.8 * dot(n, normalize(ray))) / (5.0 + dot(ray, ray));
        }}
    }}
    mapping_and_light = vec4(mapping, brightness * light);
}}
"""
_SCENERY = f"""
#version 330
uniform sampler2D colours;
in vec4 mapping_and_light;
layout(location = 0) out vec4 colour;
{SUN_GLSL}
#ifdef SHADOWS
in vec4 sun;
#endif
void main() {{
    float light = mapping_and_light.w;
#ifdef SHADOWS
    light += sun.w * sunlit(sun.xyz);
#endif
    colour = vec4(texture(colours, mapping_and_light.xy).rgb * light, 1);
}}
"""
_PERSON = """
#version 330
uniform sampler2D colours;
uniform float person;
uniform vec4 plain;  // the texture's first pixel
uniform ivec2 size;
in vec4 mapping_and_light;
layout(location = 0) out vec4 colour;
layout(location = 1) out vec4 label;
void main() {
    vec2 uv = mapping_and_light.xy;
    float shown = mapping_and_light.z;
    float part = shown > 0.5 ? texelFetch(colours, clamp(ivec2(uv * size), ivec2(0), size - 1), 0).a : plain.a;
    colour = vec4(mix(plain.rgb, texture(colours, uv).rgb, shown) * mapping_and_light.w, 1);
    label = vec4(person / 255.0, part, 0, 0);
}
"""
_SHADOW = """
#version 330
in vec4 mapping_and_light;
layout(location = 0) out vec4 colour;
void main() { colour = vec4(0, 0, 0, 0.4 * smoothstep(1.0, 0.1, length(mapping_and_light.xy))); }
"""
_SQUARE = np.array([(-1, -1, 0), (-1, 1, 0), (1, 1, 0), (1, -1, 0)], np.float32)


@dataclass(frozen=True, eq=False)
class PosedMeshes:
    """A person, or a part of one, posed in the world (NED) frame and ready to render."""

    meshes: Sequence[Mesh]
    vertices: Sequence[np.ndarray]  # for each mesh, (n, 6): point and normal
    feet: np.ndarray | None  # where its shadow lies


@dataclass(frozen=True, eq=False)
class View:
    """One rendered view: a (height, width, 4) image and (height, width) label maps."""

    bgra: np.ndarray
    person: np.ndarray  # 0 for nobody, else 1 + the person's index in the list that was drawn
    part: np.ndarray  # veilwing.sim.rendering.mesh.Part
    _depth_buffer: np.ndarray | None
    _far_m: float = _FAR_M

    @cached_property
    def colour(self) -> np.ndarray:
        """The (height, width, 3) BGR image."""
        return cv2.cvtColor(self.bgra, cv2.COLOR_BGRA2BGR)

    @property
    def depth(self) -> np.ndarray:
        """The (height, width) depth in metres along the optical axis. The view must be rendered `with_depth`."""
        return self.depth_at(np.s_[:, :])

    def depth_at(self, index: tuple[slice | np.ndarray, ...]) -> np.ndarray:
        """The same as `depth[index]`, without converting the other pixels."""
        assert self._depth_buffer is not None
        return _NEAR_M * self._far_m / (self._far_m - self._depth_buffer[index] * (self._far_m - _NEAR_M))


class Renderer:
    """Renders one pinhole view with the intrinsics of `camera`. Use it only from the thread that created it."""

    def __init__(self, camera: StereoCamera, lighting: Lighting, scenery: Mesh | None = None) -> None:
        try:
            self._gl = gl = moderngl.create_context(standalone=True, backend="egl")  # type: ignore[arg-type]
        except Exception as error:  # glcontext raises plain Exception
            raise RigError(
                f"No OpenGL through EGL ({error}). Run: sudo apt-get install libegl1 libgl1 libgl1-mesa-dri"
            ) from error
        self.device = gl.info["GL_RENDERER"]
        self._camera, self._brightness = camera, lighting.brightness
        size = (camera.width, camera.height)
        colour, labels, self._depth = gl.texture(size, 4), gl.texture(size, 2), gl.depth_texture(size)
        self._plain_target = gl.framebuffer([colour], self._depth)
        self._labelled_target = gl.framebuffer([colour, labels], self._depth)
        self._labels_target = gl.framebuffer([labels])
        sun = ShadowMap(gl, solid_triangles(scenery), lighting.daylight) if scenery and lighting.shadows else None
        shaded = sun is not None
        self._programs = [  # people's vertices are close enough together to be shaded one by one
            gl.program(defining(_VERTEX, SHADOWS=shaded, PER_PIXEL=shaded), defining(_SCENERY, SHADOWS=shaded)),
            gl.program(defining(_VERTEX, SHADOWS=shaded), _PERSON),
            gl.program(_VERTEX, _SHADOW),
        ]
        lamps = np.zeros((_MAX_LAMPS, 3), np.float32)
        lamps[: len(lighting.lamps)] = np.reshape(lighting.lamps, (-1, 3))
        for program in self._programs[:2]:
            program["lamps"] = lamps.tolist()
            program["lamp_count"] = len(lighting.lamps)
            program["ambient"], program["daylight"] = lighting.ambient, lighting.daylight
            if sun:
                sun.attach(program)
        self._scenery = scenery and _GpuMesh(gl, self._programs[0], scenery)
        surfaces = surfaces_of(scenery) if scenery else ()
        self._surfaces = SurfacePass(gl, surfaces, lighting, sun, _draw_range) if surfaces else None
        self._far_m = max(_FAR_M, math.hypot(*np.ptp(scenery.points, axis=0))) if scenery else _FAR_M
        blob = Mesh(_SQUARE, 0 * _SQUARE, np.array([(0, 1, 2), (0, 2, 3)]), _SQUARE, np.zeros((1, 1, 4), np.uint8))
        self._shadow = _GpuMesh(gl, self._programs[2], blob)
        self._uploaded: dict[Mesh, _GpuMesh] = {}

    def view(self, eye: Pose, people: Sequence[PosedMeshes], with_depth: bool = False, brightness: float = 1) -> View:
        """Renders from `eye`, a camera-to-world pose with OpenCV axes. `brightness` scales all the light."""
        camera, far, brightness = self._camera, self._far_m, brightness * self._brightness
        with self._gl:
            projection = np.diag([2 * camera.focal_px / camera.width, 2 * camera.focal_px / camera.height, 0, 0])
            projection[2:, 2:] = np.array([[far + _NEAR_M, -2 * far * _NEAR_M], [far - _NEAR_M, 0]]) / (far - _NEAR_M)
            to_clip = projection @ eye.inverse().matrix()
            for program in self._programs:
                program["to_clip"] = to_clip.T.ravel().tolist()
            for program in self._programs[:2]:
                program["brightness"] = brightness
            self._draw(eye, to_clip, people, brightness)
            _libgl().glFinish()
            shape = camera.height, camera.width
            depth = np.empty(shape, np.float32) if with_depth else None
            colour, labels = np.empty((*shape, 4), np.uint8), np.empty((*shape, 2), np.uint8)
            for index, target in enumerate((colour, labels)):
                self._labelled_target.read_into(target, components=target.shape[2], attachment=index)
            if depth is not None:
                self._labelled_target.read_into(depth, components=1, attachment=-1, dtype="f4")
        person, part = cv2.split(labels)
        return View(colour, person, part, depth, far)

    def close(self) -> None:
        """Releases the OpenGL context."""
        self._gl.release()

    def _draw(self, eye: Pose, to_clip: np.ndarray, people: Sequence[PosedMeshes], brightness: float) -> None:
        gl = self._gl
        gl.enable_only(moderngl.DEPTH_TEST | moderngl.CULL_FACE)
        gl.front_face = "cw"  # rows are kept top first, which mirrors OpenGL's picture
        self._labels_target.clear()
        self._plain_target.clear(0.62, 0.6, 0.58)
        self._plain_target.use()
        visible = [(number, person) for number, person in enumerate(people, 1) if self._may_see(eye, person)]
        if self._surfaces:
            gl.disable(moderngl.CULL_FACE)
            self._surfaces.draw(to_clip, brightness)
            gl.enable(moderngl.CULL_FACE)
        if self._scenery:
            self._scenery.draw()
            gl.enable(moderngl.BLEND)
            self._plain_target.depth_mask = False  # or two shadows would z-fight where they overlap
            for feet in (person.feet for _, person in visible if person.feet is not None):
                self._shadow.draw(np.hstack([0.45 * _SQUARE + feet - (0, 0, 0.004), 0 * _SQUARE]))
            self._plain_target.depth_mask = True
            gl.disable(moderngl.BLEND)
        self._labelled_target.use()
        for number, person in visible:
            self._programs[1]["person"] = number
            far = person.feet is not None and self._is_far(eye, person.feet)
            for mesh, vertices in zip(person.meshes, person.vertices):
                if mesh not in self._uploaded:
                    self._uploaded[mesh] = _GpuMesh(gl, self._programs[1], mesh, trilinear=_has_face(mesh))
                self._programs[1]["plain"] = (mesh.texture[0, 0] / 255).tolist()
                self._programs[1]["size"] = mesh.texture.shape[1::-1]
                self._uploaded[mesh].draw(vertices, far)

    def _is_far(self, eye: Pose, feet: np.ndarray) -> bool:
        return math.dist(eye.position[:2], feet[:2]) * _FAR_PX_PER_METRE > self._camera.focal_px

    def _may_see(self, eye: Pose, person: PosedMeshes) -> bool:
        """Whether a sphere around the person reaches into the view from the left or right."""
        if person.feet is None:
            return True
        x, _, z = eye.inverse().apply(person.feet - (0, 0, 0.9))
        half_angle = np.arctan2(self._camera.width / 2, self._camera.focal_px)
        return bool(abs(x) * np.cos(half_angle) - z * np.sin(half_angle) < 1.1)


class _GpuMesh:
    """A mesh's buffers and texture on the GPU."""

    def __init__(self, gl: moderngl.Context, program: moderngl.Program, mesh: Mesh, trilinear: bool = False) -> None:
        """A `trilinear` texture takes 50% longer to draw, so only faces have one."""
        self._vertices = gl.buffer(np.hstack([mesh.points, mesh.normals]).astype(np.float32).tobytes(), dynamic=True)
        mapping = gl.buffer(mesh.mapping.astype(np.float32).tobytes())

        def array(triangles: np.ndarray) -> moderngl.VertexArray:
            return gl.vertex_array(
                program,
                [(self._vertices, "3f 3f", "point", "normal"), (mapping, "3f", "mapping")],
                gl.buffer(triangles.astype(np.int32).tobytes()),
                skip_errors=True,  # the compiler drops inputs that a program does not use
            )

        self._near = array(mesh.triangles)
        self._far = self._near if mesh.far_triangles is None else array(mesh.far_triangles)
        self._texture = gl.texture(mesh.texture.shape[1::-1], 4, mesh.texture.tobytes())
        self._texture.repeat_x = self._texture.repeat_y = False
        self._texture.build_mipmaps(max_level=4)
        min_filter = moderngl.LINEAR_MIPMAP_LINEAR if trilinear else moderngl.LINEAR_MIPMAP_NEAREST
        self._texture.filter = min_filter, moderngl.LINEAR

    def draw(self, vertices: np.ndarray | None = None, far: bool = False) -> None:
        if vertices is not None:
            self._vertices.write(np.ascontiguousarray(vertices, np.float32))
        self._texture.use()
        array = self._far if far else self._near
        array.render(vertices=0)  # only binds it
        _draw_range(0, array.vertices)


def _has_face(mesh: Mesh) -> bool:
    return bool((mesh.texture[..., 3] >= Part.FACE).any())


def _draw_range(first: int, count: int) -> None:
    """Draws triangles from `count` indices of the vertex array that is bound."""
    _libgl().glDrawElements(moderngl.TRIANGLES, count, _GL_UNSIGNED_INT, ctypes.c_void_p(4 * first))


@cache
def _libgl() -> ctypes.CDLL:
    """Loads libGL for the two slow calls. ctypes releases the GIL; moderngl holds it and would stall other threads."""
    return ctypes.CDLL("libGL.so.1")
