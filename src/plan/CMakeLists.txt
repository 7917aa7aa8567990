add_component(plan api)
