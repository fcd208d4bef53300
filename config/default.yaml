# Every parameter at its default. Copy the lines that you want to change.
/**:
  ros__parameters:
    # Map YAML file to load and serve. Empty: take `map_topic`.
    map_file: ""
    # Topic of the map.
    map_topic: "map"
    # Ignore every map after the first.
    first_map_only: false
    # Topic of the laser scans. Several lidars may share it.
    scan_topic: "scan"
    # More scan topics, separated by commas.
    extra_scan_topics: ""
    # PointCloud2 topic that serves as a scan. Empty: none.
    cloud_topic: ""
    # Lowest cloud point used, m above the base.
    cloud_min_height: 0.1
    # Highest cloud point used, m above the base.
    cloud_max_height: 1.0
    # Odometry topic, used when odometry is not on TF.
    odom_topic: "odom"
    # Frame of the map.
    global_frame_id: "map"
    # Frame of the odometry. Empty: found from the data.
    odom_frame_id: ""
    # Frame of the robot. Empty: found from the data.
    base_frame_id: ""
    # Send the transform from map to odom.
    tf_broadcast: true
    # Seconds that TF is dated ahead, and that a scan waits for odometry.
    transform_tolerance: 1.0
    # Correct each lidar's timing and check its mounting, by what the drive shows.
    calibrate: true
    # On a robot without odometry, send the lidar's own on TF and on `odom_topic`.
    publish_odometry: false
    # Start from `initial_pose`, if the scans allow it.
    set_initial_pose: false
    # Start position, m.
    initial_pose.x: 0.0
    # Start position, m.
    initial_pose.y: 0.0
    # Accepted for AMCL's sake and unused: the pose is planar.
    initial_pose.z: 0.0
    # Start heading, rad.
    initial_pose.yaw: 0.0
    # Check the pose against the scans, and search the map when there is none to trust.
    global_search: true
    # Seconds that odometry carries a lost pose.
    lost_timeout: 2.0
    # Standard deviation past which a robot that is off the map is lost, m.
    max_uncertainty: 0.5
    # Topic of outside positions, such as tags, UWB or GNSS.
    fix_topic: "pose_fix"
    # Forget the last pose at configure.
    always_reset_initial_pose: false
    # How often the pose is saved, Hz. 0 or less: never.
    save_pose_rate: 0.5
    # File of the saved pose. Empty: under ROS_HOME.
    saved_pose_filepath: ""
    # Take the saved pose as a hint at start.
    initialize_at_saved_pose: true
    # Whether the robot can strafe. One of differential, nav2_amcl::DifferentialMotionModel, omnidirectional, nav2_amcl::OmniMotionModel.
    robot_model_type: "differential"
    # Turn variance from turning.
    alpha1: 0.03
    # Turn variance from driving.
    alpha2: 0.01
    # Drive variance from driving.
    alpha3: 0.01
    # Drive variance from turning.
    alpha4: 0.01
    # Sideways variance from driving, when omnidirectional.
    alpha5: 0.01
    # How particles are scored. Both fields are the same true log-likelihood. One of likelihood_field, likelihood_field_prob, beam.
    laser_model_type: "likelihood_field"
    # Shortest range used, m. 0 or less: the scan's own.
    laser_min_range: -1.0
    # Longest range used, m. 0 or less: the scan's own.
    laser_max_range: -1.0
    # Distance from a wall past which all ends cost alike, m. At most 16 cells.
    laser_likelihood_max_dist: 2.0
    # Beams scored for each particle.
    max_beams: 120
    # Distance at which a hit is half as likely, m.
    sigma_hit: 0.1
    # Weight of beams that end on a wall.
    z_hit: 0.5
    # Weight of beams that end anywhere.
    z_rand: 0.5
    # Weight of beams cut short, in the beam model.
    z_short: 0.05
    # Weight of beams that pass a wall, in the beam model.
    z_max: 0.05
    # Decay of short beams, 1/m, in the beam model.
    lambda_short: 0.1
    # What particles are drawn from. One of scan_matched, motion.
    proposal: "scan_matched"
    # Fewest particles.
    min_particles: 500
    # Most particles; wins over the fewest.
    max_particles: 2000
    # KLD sampling: the error allowed.
    pf_err: 0.05
    # KLD sampling: the confidence, or from 1 up its z-score.
    pf_z: 0.99
    # Resample when ESS falls below this share of the particles. 0: pure SIS.
    resample_threshold: 0.5
    # How survivors are chosen. One of systematic, stratified, residual, multinomial.
    resampler: "systematic"
    # Fewest updates between resamplings.
    resample_interval: 1
    # Travel between particle updates, m.
    update_min_d: 0.25
    # Turn between particle updates, rad.
    update_min_a: 0.2
    # Match every scan to the map for the published pose.
    refine_pose: true
    # Seed of the filter. Negative: a fresh one.
    random_seed: -1
    # Cores that score large particle clouds.
    threads: 1
    # Let `amcl` activate itself, without a manager.
    autostart_node: false
    # Seconds between heartbeats. 0: no bond.
    bond_heartbeat_period: 0.1
    # Accepted for AMCL's sake and unused: the search does the recovering.
    recovery_alpha_slow: 0.0
    # Accepted for AMCL's sake and unused: the search does the recovering.
    recovery_alpha_fast: 0.0
    # Accepted for AMCL's sake and unused: the search is coarse to fine.
    freespace_downsampling: false
    # Accepted for AMCL's sake and unused: every beam's cost is bounded.
    do_beamskip: false
    # Accepted for AMCL's sake and unused: see `do_beamskip`.
    beam_skip_distance: 0.5
    # Accepted for AMCL's sake and unused: see `do_beamskip`.
    beam_skip_threshold: 0.3
    # Accepted for AMCL's sake and unused: see `do_beamskip`.
    beam_skip_error_threshold: 0.9
    # Accepted for AMCL's sake and unused: services are not introspected.
    introspection_mode: "disabled"
    # Accepted for AMCL's sake and unused: QoS is fixed.
    allow_parameter_qos_overrides: true
