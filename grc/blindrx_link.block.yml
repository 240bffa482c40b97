id: variable_blindrx_link
label: Link
category: '[Blind RX]'
flags: [show_id]

parameters:
-   id: source
    label: Preset or File
    dtype: file_open
    default: paper
-   id: changes
    label: Changed Keys
    dtype: raw
    default: '{}'
    hide: ${ 'none' if changes else 'part' }
value: ${ blindrx.Link.load(source, **changes) }

templates:
    imports: from gnuradio import blindrx
    var_make: self.${id} = ${id} = blindrx.Link.load(${source}, **${changes})

documentation: |-
    A variable that holds a link, for the Link parameter of the other blocks. Give a TOML link file, or a preset: paper, paper-r34, paper-polar, or one for LTE such as lte-5mhz or lte-5mhz-2users.

    Changed Keys overrules keys of the link file, as in {'payload_bytes': 40}. The link's attributes, such as sample_rate and payload_bytes, can be used in any parameter.

file_format: 1
