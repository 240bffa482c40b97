id: blindrx_polar_recognizer
label: Polar Recognizer
category: '[Blind RX]/Coding'

parameters:
-   id: soft_type
    label: Input Type
    dtype: enum
    default: float
    options: [float, int8]
    option_labels: [Float, Signed byte]
    option_attributes:
        port: [float, byte]
    hide: part
-   id: length
    label: Length
    dtype: int
    default: '0'
    hide: ${ 'none' if length else 'part' }
-   id: min_length
    label: Shortest Length
    dtype: int
    default: '8'
    hide: ${ 'all' if length else 'part' }
-   id: max_length
    label: Longest Length
    dtype: int
    default: '4096'
    hide: ${ 'all' if length else 'part' }
-   id: period
    label: Period
    dtype: int
    default: '0'
    hide: ${ 'none' if period else 'part' }
-   id: word_tag
    label: Word Tag
    dtype: string
    default: ''
    hide: ${ 'none' if word_tag else 'part' }
-   id: bit_reversed
    label: Bit Order
    dtype: enum
    default: None
    options: [None, 'False', 'True']
    option_labels: [Search, Natural, Bit-reversed]
    hide: part
-   id: erased
    label: Erased Positions
    dtype: raw
    default: '[]'
    hide: part
-   id: window
    label: Window
    dtype: int
    default: 2**19
    hide: part
-   id: hold
    label: Hold (words)
    dtype: int
    default: '128'
    hide: part
-   id: try_crcs
    label: Try CRCs
    dtype: bool
    default: 'True'
    hide: part

inputs:
-   domain: stream
    dtype: ${ soft_type.port }

outputs:
-   domain: message
    id: code
    optional: true
-   domain: message
    id: report
    optional: true
-   domain: message
    id: evidence
    optional: true

asserts:
- ${ length == 0 or length in [2**n for n in range(3, 16)] }
- ${ 8 <= min_length <= max_length <= 32768 }
- ${ period == 0 or max(length, 8) <= period <= 65536 }
- ${ not (period and word_tag) }
- ${ 0 <= hold <= 4096 }
- ${ 2**11 <= window <= 2**22 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.polar_recognizer(length=${length}, period=${period}, word_tag=${word_tag}, erased=${erased}, bit_reversed=${bit_reversed}, min_length=${min_length}, max_length=${max_length}, window=${window}, try_crcs=${try_crcs}, hold=${hold}, soft_type='${soft_type}')

documentation: |-
    Finds the polar code in a stream of soft bits (any scale, positive for 1) or of hard bits (0 and 1), and notices when it changes.

    Connect the code port to a Polar Decoder that reads the same stream and has Code set to None. The decoder then needs no other setting, and also decodes the words that came before the code was found.

    The report port carries the verdict of each search, for a Message Debug. The evidence port carries one float for each position, from 1 (frozen) to -1 (information), about ten times a second: connect it to a QT GUI Time Sink of type Float Message.

    Length and Period are searched if 0. Period is the distance between words that have markers or gaps between them. Word Tag names tags that mark each word's first item instead. Erased Positions lists the bits of each word to ignore.

    Window is the most samples that one search uses. Raise it for long codes at low SNR.

    Hold keeps the decoder so many words behind, so that it decodes none with a code that has just ended. With 0, every word is decoded as it arrives, which suits bursts.

    With Try CRCs, a standard CRC that the words bear out settles polarity and systematic form, and the decoder checks and removes it.

file_format: 1
