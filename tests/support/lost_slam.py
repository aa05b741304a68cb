"""A SLAM plug-in that never tracks."""


class LostSlam:
    def __init__(self, camera):
        pass

    def __call__(self, time_us, images, imu):
        return None
