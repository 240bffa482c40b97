id: blindrx_polar_decoder
label: Polar Decoder
category: '[Blind RX]/Coding'

parameters:
-   id: code
    label: Code
    dtype: raw
    default: None
-   id: list_size
    label: List Size
    dtype: int
    default: '1'
-   id: adaptive
    label: Adaptive
    dtype: bool
    default: 'True'
    hide: ${ 'part' if list_size > 1 else 'all' }
-   id: soft_type
    label: Input Type
    dtype: enum
    default: float
    options: [float, int8]
    option_labels: [Float, Signed byte]
    option_attributes:
        port: [float, byte]
    hide: part
-   id: offset
    label: Offset
    dtype: int
    default: '0'
    hide: ${ 'all' if code is None else 'part' }
-   id: period
    label: Period
    dtype: int
    default: '0'
    hide: ${ 'all' if code is None else 'part' }
-   id: word_tag
    label: Word Tag
    dtype: string
    default: ''
    hide: ${ 'all' if code is None else 'part' }
-   id: backlog
    label: Backlog
    dtype: int
    default: '0'
    hide: part

inputs:
-   domain: stream
    dtype: ${ soft_type.port }
-   domain: message
    id: code
    optional: ${ code is not None }

outputs:
-   domain: stream
    dtype: byte

asserts:
- ${ 1 <= list_size <= 32 }
- ${ offset >= 0 and period >= 0 }
- ${ 0 <= backlog <= 2**26 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.polar_decoder(${code}, list_size=${list_size}, adaptive=${adaptive}, soft_type='${soft_type}', backlog=${backlog}, offset=${offset}, period=${period}, word_tag=${word_tag})

documentation: |-
    Soft bits in, payload bits out, one a byte. Soft bits have any scale and are positive for 1. Zero or NaN marks an erasure.

    Code is the ID of a Polar Code block, or None when a Polar Recognizer on the same stream feeds the code port. Until a code comes, the block holds the latest Backlog items (0 means 4,194,304) and then decodes them too.

    Words start at Offset, and every Period items from there (0 means the code's length), or else at each tag named Word Tag.

    List Size 1 is plain successive cancellation. With a CRC and Adaptive, only words that fail it go to the list.

    A word's first bit gets the tags of its input, crc_ok (true or false) if the code has a CRC, and polar_code if it is the first word after a code message.

file_format: 1
