mkdir specs
echo '{"shape": [4, 64], "dtype": "bf16", "norm": "rms", "weight": true}' >specs/tiny.json
fntune search specs/tiny.json
