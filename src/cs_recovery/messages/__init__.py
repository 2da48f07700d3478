"""Messages to values and back, by field name: the same code serves rclpy and rosbags."""
