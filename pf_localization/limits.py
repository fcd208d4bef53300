"""The sizes past which input is refused, each far above real use."""

MAX_MAP_CELLS = 25_000 * 25_000
MAX_BEAMS = 100_000  # in one LaserScan
MAX_CLOUD_POINTS = 10_000_000  # in one PointCloud2
MAX_PARTICLES = 2_000_000
MAX_TF_FRAMES = 10_000
MAX_TF_DEPTH = 1000  # frames from the root, as in tf2
MAX_LIDARS = 32
MAX_COORDINATE = 1e8  # m; admits UTM and earth-centred frames
