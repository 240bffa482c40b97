id: blindrx_file_packet_source
label: File Packet Source
category: '[Blind RX]/Radio'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')
-   id: path
    label: File
    dtype: file_open
    default: ''
-   id: repeat
    label: Repeat
    dtype: int
    default: '1'

outputs:
-   label: bytes
    domain: stream
    dtype: byte

asserts:
- ${ link.layers >= 1 }
- ${ repeat >= 0 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.file_packet_source(${link}, ${path}, ${repeat})

documentation: |-
    Feeds the Transmitter what blindrx tx sends: a file in numbered packets, with its length and hash. With no file it sends 1,000 packets of the test pattern.

    It does so Repeat times, or for ever if that is 0.

file_format: 1
