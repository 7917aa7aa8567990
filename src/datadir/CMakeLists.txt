add_component(datadir base)
