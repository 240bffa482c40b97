id: variable_blindrx_link
label: Link
category: '[Blind RX]'
flags: [show_id]

parameters:
-   id: source
    label: Preset or File
    dtype: file_open
    default: paper
value: ${ blindrx.Link.load(source) }

templates:
    imports: from gnuradio import blindrx
    var_make: self.${id} = ${id} = blindrx.Link.load(${source})

documentation: |-
    A variable that holds a link, for the Link parameter of the other blocks. Give a TOML link file, or a preset: paper, paper-r34, paper-polar, or one for LTE such as lte-5mhz or lte-5mhz-2users.

    Its attributes, such as sample_rate and payload_bytes, can be used in any parameter.

file_format: 1
