//! iceoryx2 behind `peer.h`, set up as in its own benchmark: the single-threaded service, a queue
//! of one that overflows, no history, and the next sample borrowed ahead. It notifies only a reader that blocks.

use std::ffi::{c_char, CStr};
use std::mem::MaybeUninit;

use iceoryx2::port::{listener::Listener, notifier::Notifier, publisher::Publisher, subscriber::Subscriber};
use iceoryx2::prelude::*;
use iceoryx2::sample_mut_uninit::SampleMutUninit;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

#[repr(C)]
pub struct Setup {
    directory: *const c_char,
    index: usize,
    readers: usize,
    bytes: usize,
    spins: bool,
    two_way: bool,
}

struct Writer {
    publisher: Publisher<ipc::Service, [u8], ()>,
    notifier: Option<Notifier<ipc::Service>>,
    loan: Option<SampleMutUninit<ipc::Service, [MaybeUninit<u8>], ()>>,
    bytes: usize,
}

struct Reader {
    subscriber: Subscriber<ipc::Service, [u8], ()>,
    listener: Option<Listener<ipc::Service>>,
    /// Kept until the next one is asked for, so that giving it back is not timed.
    held: Option<iceoryx2::sample::Sample<ipc::Service, [u8], ()>>,
}

// Only end.c's main thread calls in.
static mut WRITER: *mut Writer = std::ptr::null_mut();
static mut READER: *mut Reader = std::ptr::null_mut();

unsafe fn open(setup: &Setup) -> Outcome<()> {
    set_log_level(LogLevel::Error);
    let directory = CStr::from_ptr(setup.directory).to_str()?;
    let mut config = Config::default();
    config.global.set_root_path(&Path::new(directory.as_bytes())?);
    let node = Box::leak(Box::new(
        NodeBuilder::new()
            .config(&config)
            .signal_handling_mode(SignalHandlingMode::Disabled)
            .create::<ipc::Service>()?,
    ));
    for (direction, writes) in [("out", setup.index == 0), ("back", setup.index != 0)] {
        if direction == "back" && !setup.two_way {
            break;
        }
        let name = ServiceName::new(&format!("{directory}/{direction}"))?;
        let frames = node
            .service_builder(&name)
            .publish_subscribe::<[u8]>()
            .max_publishers(1)
            .max_subscribers(setup.readers)
            .history_size(0)
            .subscriber_max_buffer_size(1)
            .enable_safe_overflow(true)
            .open_or_create()?;
        let events =
            node.service_builder(&name).event().max_listeners(setup.readers).event_id_max_value(1).open_or_create()?;
        if writes {
            let publisher = frames.publisher_builder().initial_max_slice_len(setup.bytes).create()?;
            let notifier = (!setup.spins).then(|| events.notifier_builder().create()).transpose()?;
            let loan = Some(publisher.loan_slice_uninit(setup.bytes)?);
            WRITER = Box::leak(Box::new(Writer { publisher, notifier, loan, bytes: setup.bytes }));
        } else {
            let subscriber = frames.subscriber_builder().create()?;
            let listener = (!setup.spins).then(|| events.listener_builder().create()).transpose()?;
            READER = Box::leak(Box::new(Reader { subscriber, listener, held: None }));
        }
    }
    std::fs::write(format!("{directory}/open"), "")?; // Python's reader waits for this
    Ok(())
}

#[no_mangle]
pub unsafe extern "C" fn peer_open(setup: &Setup) {
    open(setup).expect("open iceoryx2");
}

#[no_mangle]
pub unsafe extern "C" fn peer_send(number: u64) {
    let writer = &mut *WRITER;
    let mut sample = writer.loan.take().expect("a loan");
    sample.payload_mut().as_mut_ptr().cast::<u64>().write_unaligned(number);
    sample.assume_init().send().expect("send");
    if let Some(notifier) = &writer.notifier {
        notifier.notify().expect("notify");
    }
    writer.loan = Some(writer.publisher.loan_slice_uninit(writer.bytes).expect("borrow"));
}

#[no_mangle]
pub unsafe extern "C" fn peer_receive(_arrived_ns: *mut i64) -> u64 {
    let reader = &mut *READER;
    reader.held = None;
    loop {
        if let Some(sample) = reader.subscriber.receive().expect("receive") {
            return reader.held.insert(sample).payload().as_ptr().cast::<u64>().read_unaligned();
        }
        if let Some(listener) = &reader.listener {
            listener.blocking_wait(|_| {}).expect("wait");
        }
    }
}
