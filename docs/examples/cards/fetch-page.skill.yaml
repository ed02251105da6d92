# Serve this folder with `python3 -m http.server 8000 --bind 127.0.0.1`, then:
#   skillpkg run ./fetch-page.skill.yaml --allow-net localhost:8000 --folder csv-stats --page sales.csv
name: fetch-page
description: Fetch a page from the local web server
version: 1.0.0
tags: [http]
license: MIT
inputs:
  - {name: folder, type: string, description: The page's folder, required: true}
  - {name: page, type: string, description: The page's name, required: true}
outputs:
  - {name: text, type: string, description: What the server sent}
execution:
  http:
    method: GET
    url: "http://localhost:8000/{{INPUT_folder}}/{{INPUT_page}}"
tests:
  - name: fetches a file
    inputs: {folder: csv-stats, page: sales.csv}
    outputs: {text: "city,units,revenue\n北京,5,200\nLisbon,3,100.5\nLima,4,120"}
  - name: reports a missing page
    inputs: {folder: csv-stats, page: missing.csv}
    error: http_error
