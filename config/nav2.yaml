# The default of localization_launch.py. Pass your robot's own Nav2 file as params_file instead.
# Any name in default.yaml may go under amcl.
amcl:
  ros__parameters:
    global_frame_id: map

map_server:
  ros__parameters:
    frame_id: map
