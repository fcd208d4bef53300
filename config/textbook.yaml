# The particle filter of the textbooks: draw from the motion model, weigh by the scan, report the
# weighted mean. Nothing refines the pose, checks it, or searches the map.
# Set resample_threshold to 0.0 for pure SIS, and watch one particle take all the weight.
/**:
  ros__parameters:
    proposal: motion
    refine_pose: false
    global_search: false
    resample_threshold: 0.5
    update_min_d: 0.05
    update_min_a: 0.05
