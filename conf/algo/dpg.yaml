# DDPG's update without target networks.
defaults:
  - ddpg
  - _self_

target_networks: false
