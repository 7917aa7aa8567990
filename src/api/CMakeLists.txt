add_component(api base)
