//! `ipc::Service` with the semaphore trigger in place of its datagram socket.

use core::fmt::Debug;

use iceoryx2::prelude::*;
use iceoryx2::service::{internal::ServiceInternal, Service};
use iceoryx2_bb_elementary_traits::testing::abandonable::Abandonable;

#[derive(Debug, Clone)]
pub struct SemaphoreService;

type Ipc = ipc::Service;

impl Service for SemaphoreService {
    type Event = iceoryx2_cal::event::SemaphoreShmCountingBitSet;

    type StaticStorage = <Ipc as Service>::StaticStorage;
    type ConfigSerializer = <Ipc as Service>::ConfigSerializer;
    type PersistentDynamicStorage<T: Debug + Send + Sync + ZeroCopySend + 'static> =
        <Ipc as Service>::PersistentDynamicStorage<T>;
    type Bag = <Ipc as Service>::Bag;
    type DynamicStorage<T: Debug + Send + Sync + ZeroCopySend + 'static> = <Ipc as Service>::DynamicStorage<T>;
    type ServiceNameHasher = <Ipc as Service>::ServiceNameHasher;
    type SharedMemory = <Ipc as Service>::SharedMemory;
    type ResizableSharedMemory = <Ipc as Service>::ResizableSharedMemory;
    type Connection = <Ipc as Service>::Connection;
    type Monitoring = <Ipc as Service>::Monitoring;
    type Reactor = <Ipc as Service>::Reactor;
    type ArcThreadSafetyPolicy<T: Send + Debug + Abandonable> = <Ipc as Service>::ArcThreadSafetyPolicy<T>;
    type BlackboardMgmt<T: Send + Sync + Debug + ZeroCopySend + 'static> = <Ipc as Service>::BlackboardMgmt<T>;
    type BlackboardPayload = <Ipc as Service>::BlackboardPayload;
    type UniqueId = <Ipc as Service>::UniqueId;
}

impl ServiceInternal<SemaphoreService> for SemaphoreService {}
