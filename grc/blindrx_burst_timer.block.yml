id: blindrx_burst_timer
label: USRP Burst Timer
category: '[Blind RX]/Radio'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')
-   id: usrp
    label: USRP Sink ID
    dtype: string
    default: uhd_usrp_sink_0
-   id: lead
    label: Lead (s)
    dtype: real
    default: '0.2'
    hide: part
-   id: sample_rate
    label: Sample Rate
    dtype: real
    default: '0'
    hide: part

inputs:
-   label: in
    domain: stream
    dtype: complex
    multiplicity: ${ link.layers }

outputs:
-   label: out
    domain: stream
    dtype: complex
    multiplicity: ${ link.layers }

asserts:
- ${ link.layers >= 1 }
- ${ usrp.isidentifier() }
- ${ 0 < lead <= 1 }

templates:
    imports: from gnuradio import blindrx
    make: |-
        blindrx.burst_timer(${link}, lambda: getattr(self, ${usrp}).get_time_now().get_real_secs(), ${lead}, ${sample_rate})

documentation: |-
    Goes between the Transmitter and a USRP Sink, so that all antennas start on the same sample. Set the sink's TSB tag name to burst_length, and give the sink's ID here.

    Packets that follow each other make one timed burst, without gaps and with 100 us of zeros at each end. It gets the tags burst_length and tx_time, and starts at least Lead seconds ahead of the device's clock. The sink logs "tP" when a long burst ends, which does no harm.

    Give a Sample Rate other than 0 if a resampler lies before this block.

file_format: 1
