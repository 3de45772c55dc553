# Nav2 on the segmenter's ground map and a laser scanner, without a stored map. For Humble and Jazzy:
#   ros2 launch nav2_bringup navigation_launch.py params_file:=nav2.yaml
# It was read against Nav2's source and has not been run. Set your robot's radius, speeds and scan topic.
# The planner, the behaviours and the checkers keep their default plugins, whose names differ between the two.

bt_navigator:
  ros__parameters:
    global_frame: odom
    robot_base_frame: base_link
    odom_topic: /odom

controller_server:
  ros__parameters:
    controller_frequency: 10.0
    controller_plugins: [FollowPath]
    FollowPath:
      plugin: nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController
      desired_linear_vel: 0.5
      lookahead_dist: 1.0

planner_server:
  ros__parameters:
    GridBased:
      # No camera sees the ground right around the wheels, so a standing robot is always within unknown cells.
      allow_unknown: true
      tolerance: 0.5

local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      update_frequency: 5.0
      publish_frequency: 2.0
      rolling_window: true
      width: 12
      height: 12
      resolution: 0.1
      robot_radius: 0.4
      track_unknown_space: true  # or unknown would be free
      trinary_costmap: false  # or a sidewalk would be free
      # The map comes first and without use_maximum. With it, or later, unknown cells erase the scanner's obstacles.
      use_maximum: false
      plugins: [ground_layer, obstacle_layer, camera_layer, inflation_layer]
      ground_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /segmentation/ground_map
        map_subscribe_transient_local: true
      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        combination_method: 1  # the larger cost
        observation_sources: scan
        scan:
          topic: /scan
          data_type: LaserScan
          marking: true
          clearing: true
          max_obstacle_height: 2.0
          obstacle_max_range: 6.0
          raytrace_max_range: 6.5
      # Switch it on to make every edge of free ground a wall, kerbs too. It is a layer of its own, because the
      # scanner's rays would clear its marks. Its own rays start at the robot, so they clear the unseen ground there.
      camera_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        enabled: false
        observation_sources: camera
        camera:
          topic: /segmentation/obstacles
          data_type: PointCloud2
          marking: true
          clearing: true
          max_obstacle_height: 2.0  # A source's default is 0, which takes no point above the ground.
          obstacle_max_range: 6.0
          raytrace_max_range: 6.5
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.8
        cost_scaling_factor: 3.0

global_costmap:
  global_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      update_frequency: 2.0
      publish_frequency: 1.0
      rolling_window: true
      width: 38  # within the ground map's 40 m
      height: 38
      resolution: 0.2
      robot_radius: 0.4
      track_unknown_space: true
      trinary_costmap: false
      use_maximum: false
      plugins: [ground_layer, obstacle_layer, inflation_layer]
      ground_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /segmentation/ground_map
        map_subscribe_transient_local: true
      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        combination_method: 1
        observation_sources: scan
        scan:
          topic: /scan
          data_type: LaserScan
          marking: true
          clearing: true
          max_obstacle_height: 2.0
          obstacle_max_range: 15.0
          raytrace_max_range: 16.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.8
        cost_scaling_factor: 3.0

behavior_server:
  ros__parameters:
    global_frame: odom
    local_frame: odom
    robot_base_frame: base_link

smoother_server:
  ros__parameters:
    robot_base_frame: base_link

velocity_smoother:
  ros__parameters:
    max_velocity: [0.5, 0.0, 1.0]
    min_velocity: [-0.2, 0.0, -1.0]

# Jazzy's launch file starts it, and it stops the robot when a source falls silent.
# Humble's must be started by hand, and merely ignores a silent source.
collision_monitor:
  ros__parameters:
    base_frame_id: base_link
    odom_frame_id: odom
    cmd_vel_in_topic: cmd_vel_smoothed
    cmd_vel_out_topic: cmd_vel
    source_timeout: 2.0
    polygons: [Approach]
    Approach:  # the footprint, carried ahead at the present speed
      type: polygon
      action_type: approach
      footprint_topic: local_costmap/published_footprint
      time_before_collision: 3.0
    observation_sources: [scan, camera]
    scan:
      type: scan
      topic: /scan
    camera:
      type: pointcloud
      topic: /segmentation/obstacles

# Jazzy's launch file starts these two as well. The docking server does not come up without a plugin.
route_server:
  ros__parameters:
    route_frame: odom

docking_server:
  ros__parameters:
    dock_plugins: [dock]
    dock:
      plugin: opennav_docking::SimpleChargingDock
