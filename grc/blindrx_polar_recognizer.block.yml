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
-   id: code_file
    label: Code File
    dtype: file_open
    default: ''
    hide: ${ 'none' if code_file else 'part' }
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
-   id: sent_bits
    label: Sent Bits
    dtype: int
    default: '0'
    hide: ${ 'none' if sent_bits else 'part' }
-   id: sync
    label: Sync Word (hex)
    dtype: string
    default: ''
    hide: ${ 'none' if sync else 'part' }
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
    default: '0'
    hide: part
-   id: try_crcs
    label: Try CRCs
    dtype: bool
    default: 'True'
    hide: part
-   id: crc
    label: CRC
    dtype: string
    default: ''
    hide: ${ 'part' if try_crcs else 'all' }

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
- ${ sent_bits == 0 or 8 <= sent_bits <= 32768 }
- ${ not (period and word_tag) }
- ${ 0 <= hold <= 4096 }
- ${ 2**11 <= window <= 2**22 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.polar_recognizer(length=${length}, period=${period}, word_tag=${word_tag}, erased=${erased}, bit_reversed=${bit_reversed}, min_length=${min_length}, max_length=${max_length}, window=${window}, try_crcs=${try_crcs}, hold=${hold}, soft_type='${soft_type}', sent_bits=${sent_bits}, sync=${sync}, crc=${crc}, code_file=${code_file})

documentation: |-
    Finds the polar code in a stream of soft bits (any scale, positive for 1) or of hard bits (0 and 1), and notices when it changes.

    Connect the code port to a Polar Decoder that reads the same stream and has Code set to None. The decoder then needs no other setting, and also decodes the words that came before the code was found.

    The report port carries the verdict of each search, for a Message Debug. The evidence port carries one float for each position, from 1 (frozen) to -1 (information), about ten times a second: connect it to a QT GUI Time Sink of type Float Message.

    It follows slips, turns of QPSK, fades, frames and packets, and tells the decoder where each word lies.

    With a Code File from "blindrx recognize --save-code" there is no search: only that code's words are found, however few.

    Length, Sent Bits and Period are searched if 0. Sent Bits is the size of a punctured or shortened word. Period is the distance between frames that have markers or gaps between them. Sync Word comes before each frame or packet, and is found unaided if empty. Word Tag names tags that mark each word's first item instead. Erased Positions lists the bits of each word to ignore.

    Window is the most samples that one search uses. Raise it for long codes at low SNR.

    With a Hold of 0, each word that fits is decoded as it arrives. A larger Hold keeps the decoder so many words behind, which places a change to a slightly lower rate exactly when there is no CRC.

    With Try CRCs, a CRC that the words bear out settles polarity and systematic form, and the decoder checks and removes it. CRC is empty to try the common ones, or a polynomial with its highest term, such as 0x11021.

file_format: 1
