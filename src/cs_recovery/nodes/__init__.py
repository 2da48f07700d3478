"""Thin rclpy shells around the library."""
