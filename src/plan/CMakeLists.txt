add_component(plan protocol)
