# The node's defaults. Copy this file, keep what you change, and pass it as params_file:=...
/**:
  ros__parameters:
    image_topics: [/camera/image_raw]
    model: starter
    backend: auto
    precision: auto
    size: auto
    reliability: auto
    stale_after: 1.0
    overlay_opacity: 0.5
    jpeg_quality: 75
    base_frame: base_link
    drivable_area:
      resolution: 0.2
      range: 20.0
      min_confidence: 0.5
      # free_classes: [road]
      # unknown_classes: [sky]
    # cameras:
    #   camera:  # for /camera/image_raw
    #     rotation: 180
    #     mask: /etc/robot/bonnet.png
    #     pose: {x: 1.8, y: 0.0, z: 1.4, roll: 3.1416, pitch: 0.05, yaw: 0.0}
