"""From odometry on TF or on a topic to one continuous path."""
