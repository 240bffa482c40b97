id: blindrx_recording_source
label: Recording Source
category: '[Blind RX]/Radio'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')
-   id: path
    label: File
    dtype: file_open
    default: capture.sigmf-meta
-   id: antennas
    label: Antennas
    dtype: int
    default: '2'
-   id: format
    label: Format
    dtype: string
    default: ''
    options: ['', cf32, ci16, ci8, cu8]
    option_labels: [From the file, cf32, ci16, ci8, cu8]
    hide: part
-   id: sample_rate
    label: Sample Rate
    dtype: real
    default: '0'
    hide: part
-   id: freq_offset
    label: Frequency Offset (Hz)
    dtype: real
    default: '0'
    hide: part
-   id: mirror
    label: Swap I and Q
    dtype: bool
    default: 'False'
    hide: part

outputs:
-   label: out
    domain: stream
    dtype: complex
    multiplicity: ${ antennas }

asserts:
- ${ link.layers >= 1 }
- ${ 1 <= antennas <= 4 }
- ${ len(path) > 0 }
- ${ sample_rate >= 0 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.recording_source(${link}, ${path}, ${antennas}, ${format}, ${sample_rate}, ${freq_offset}, ${mirror})

documentation: |-
    Plays SigMF, WAV, a File Meta Sink's file or raw IQ with the antennas interleaved, resampled to the link's rate. Each run starts from its beginning.

    Format and a Sample Rate other than 0 overrule the metadata. Frequency Offset is how far the signal lies above the recording's centre.

file_format: 1
