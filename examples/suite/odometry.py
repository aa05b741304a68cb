"""A SLAM of our own: stereo visual odometry by optical flow and PnP, with the gyroscope as its first guess."""

import cv2
import numpy as np


class Odometry:
    def __init__(self, camera):
        self.camera, self.matrix = camera, camera.intrinsics.matrix
        self.pose, self.last = np.eye(4), None

    def __call__(self, time_us, images, imu):
        last, self.last = self.last, (images[0], *self.landmarks(*images))
        if last is None:
            return self.pose
        image, pixels, points = last
        if len(points) < 20:
            return None
        turn = self.turn(imu)
        guess = cv2.projectPoints(points, turn, np.zeros(3), self.matrix, None)[0].astype(np.float32)
        moved, found, _ = cv2.calcOpticalFlowPyrLK(image, images[0], pixels, guess, flags=cv2.OPTFLOW_USE_INITIAL_FLOW)
        found = found.ravel() > 0
        if found.sum() < 20:
            return None
        solved, turn, shift, _ = cv2.solvePnPRansac(points[found], moved[found], self.matrix, None, reprojectionError=1)
        if not solved:
            return None
        step = np.vstack([np.hstack([cv2.Rodrigues(turn)[0], shift]), [0, 0, 0, 1]])
        self.pose = self.pose @ np.linalg.inv(step)
        return self.pose

    def landmarks(self, left, right):
        """Corners of the left image, and where they are in its frame."""
        pixels = cv2.goodFeaturesToTrack(left, 400, 0.01, 10)
        if pixels is None:
            return [], []
        matched, found, _ = cv2.calcOpticalFlowPyrLK(left, right, pixels, None)
        disparity, across = (pixels - matched)[:, 0].T
        good = (found.ravel() > 0) & (disparity > 1) & (abs(across) < 1)
        rays = np.column_stack([pixels[good, 0], np.ones(good.sum())]) @ np.linalg.inv(self.matrix).T
        return pixels[good], rays * (self.matrix[0, 0] * self.camera.baseline_m / disparity[good, None])

    def turn(self, imu):
        """The rotation vector from the last frame's axes to this one's."""
        if len(imu) < 2 or self.camera.imu_from_camera is None:
            return np.zeros(3)
        turned = np.diff(imu[:, 0]) / 1e6 @ imu[1:, 4:]
        return -turned @ np.array(self.camera.imu_from_camera)[:3, :3]
