//! iceoryx2 behind `peer.h`, with its single-threaded service. It notifies only a reader that blocks.
//! `PEER_VARIANT` is unset for a queue with the default trigger, `semaphore` for a queue with the fastest,
//! and `blackboard` for a latest value of 64 bytes, also with the fastest.

mod semaphore;

use std::ffi::{c_char, CStr};
use std::hint::black_box;
use std::time::Duration;

use iceoryx2::port::{listener::Listener, notifier::Notifier};
use iceoryx2::prelude::*;
use iceoryx2::service::Service;
use semaphore::SemaphoreService;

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

// Only end.c's main thread calls in.
static mut SEND: Option<Box<dyn FnMut(u64)>> = None;
static mut RECEIVE: Option<Box<dyn FnMut() -> u64>> = None;

/// This process's end of one direction.
struct End<S: Service> {
    name: ServiceName,
    writes: bool,
    notifier: Option<Notifier<S>>,
    listener: Option<Listener<S>>,
}

impl<S: Service> End<S> {
    fn notify(&self) {
        if let Some(notifier) = &self.notifier {
            notifier.notify().expect("notify");
        }
    }

    fn wait(&self) {
        if let Some(listener) = &self.listener {
            listener.blocking_wait(|_| {}).expect("wait");
        }
    }
}

/// As in iceoryx2's own benchmark: a queue of one that overflows, no history, and the next sample borrowed ahead.
unsafe fn open_queue<S: Service + 'static>(node: &Node<S>, end: End<S>, setup: &Setup) -> Outcome<()> {
    let bytes = setup.bytes;
    let frames = node
        .service_builder(&end.name)
        .publish_subscribe::<[u8]>()
        .max_publishers(1)
        .max_subscribers(setup.readers)
        .history_size(0)
        .subscriber_max_buffer_size(1)
        .enable_safe_overflow(true)
        .open_or_create()?;
    if end.writes {
        let publisher = frames.publisher_builder().initial_max_slice_len(bytes).create()?;
        let mut loan = Some(publisher.loan_slice_uninit(bytes)?);
        SEND = Some(Box::new(move |number| {
            let mut sample = loan.take().expect("a loan");
            sample.payload_mut().as_mut_ptr().cast::<u64>().write_unaligned(number);
            sample.assume_init().send().expect("send");
            end.notify();
            loan = Some(publisher.loan_slice_uninit(bytes).expect("borrow"));
        }));
    } else {
        let subscriber = frames.subscriber_builder().create()?;
        let mut held = None; // until the next one is asked for, so that giving it back is not timed
        RECEIVE = Some(Box::new(move || {
            drop(held.take());
            loop {
                if let Some(sample) = subscriber.receive().expect("receive") {
                    return held.insert(sample).payload().as_ptr().cast::<u64>().read_unaligned();
                }
                end.wait();
            }
        }));
    }
    Ok(())
}

unsafe fn open_blackboard<S: Service + 'static>(node: &Node<S>, end: End<S>, _: &Setup) -> Outcome<()> {
    type Value = [u64; 8];
    if end.writes {
        let board = node.service_builder(&end.name).blackboard_creator::<u64>().add::<Value>(0, [0; 8]).create()?;
        let entry = board.writer_builder().create()?.entry::<Value>(&0)?;
        SEND = Some(Box::new(move |number| {
            entry.update_with_copy([number; 8]);
            end.notify();
        }));
    } else {
        let board = loop {
            match node.service_builder(&end.name).blackboard_opener::<u64>().open() {
                Ok(board) => break board,
                Err(_) => std::thread::sleep(Duration::from_millis(5)), // until it is made, or patience runs out
            }
        };
        let entry = board.reader_builder().create()?.entry::<Value>(&0)?;
        let mut value = entry.get();
        RECEIVE = Some(Box::new(move || {
            while entry.is_up_to_date(&value) {
                end.wait();
            }
            value = entry.get();
            black_box(&value)[0]
        }));
    }
    Ok(())
}

unsafe fn open<S: Service>(setup: &Setup, open_end: unsafe fn(&Node<S>, End<S>, &Setup) -> Outcome<()>) -> Outcome<()> {
    set_log_level(LogLevel::Error);
    let directory = CStr::from_ptr(setup.directory).to_str()?;
    let mut config = Config::default();
    config.global.set_root_path(&Path::new(directory.as_bytes())?);
    let node = Box::leak(Box::new(
        NodeBuilder::new().config(&config).signal_handling_mode(SignalHandlingMode::Disabled).create::<S>()?,
    ));
    for (direction, writes) in [("out", setup.index == 0), ("back", setup.index != 0)] {
        if direction == "back" && !setup.two_way {
            break;
        }
        let name = ServiceName::new(&format!("{directory}/{direction}"))?;
        let events =
            node.service_builder(&name).event().max_listeners(setup.readers).event_id_max_value(1).open_or_create()?;
        let notifier = (writes && !setup.spins).then(|| events.notifier_builder().create()).transpose()?;
        let listener = (!writes && !setup.spins).then(|| events.listener_builder().create()).transpose()?;
        open_end(node, End { name, writes, notifier, listener }, setup)?;
        std::mem::forget(events); // Python's reader opens it even if it spins
    }
    std::fs::write(format!("{directory}/open"), "")?; // Python's reader waits for this
    Ok(())
}

#[no_mangle]
pub unsafe extern "C" fn peer_open(setup: &Setup) {
    match std::env::var("PEER_VARIANT").as_deref() {
        Ok("semaphore") => open::<SemaphoreService>(setup, open_queue),
        Ok("blackboard") => open::<SemaphoreService>(setup, open_blackboard),
        _ => open::<ipc::Service>(setup, open_queue),
    }
    .expect("open iceoryx2");
}

#[no_mangle]
pub unsafe extern "C" fn peer_send(number: u64) {
    (*&raw mut SEND).as_mut().expect("a writer")(number)
}

#[no_mangle]
pub unsafe extern "C" fn peer_receive(_arrived_ns: *mut i64) -> u64 {
    (*&raw mut RECEIVE).as_mut().expect("a reader")()
}
