fntune search add_rms.json
fntune export --header -o add_rms.cuh
