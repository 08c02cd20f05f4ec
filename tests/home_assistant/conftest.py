# These run in Home Assistant's own environment; test_component.py starts them.
collect_ignore = ["suite"]
