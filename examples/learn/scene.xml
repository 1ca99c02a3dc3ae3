<mujoco model="reach">
  <compiler angle="radian"/>
  <option integrator="implicitfast"/>
  <default>
    <joint armature="0.02" range="-2.6 2.6"/>
    <geom type="capsule" size="0.015" contype="0" conaffinity="0"/>
    <position kp="100" kv="4"/>
  </default>
  <worldbody>
    <light pos="0 0 2"/>
    <body name="upper_arm" pos="0 0 0.1">
      <joint name="shoulder" axis="0 0 1"/>
      <geom fromto="0 0 0 0.2 0 0"/>
      <body name="forearm" pos="0.2 0 0">
        <joint name="elbow" axis="0 0 1"/>
        <geom fromto="0 0 0 0.2 0 0"/>
        <site name="tool" pos="0.2 0 0"/>
      </body>
    </body>
    <body name="goal" mocap="true" pos="0.3 0 0.1">
      <geom type="sphere" size="0.02" rgba="1 0 0 1"/>
    </body>
  </worldbody>
  <actuator>
    <position joint="shoulder"/>
    <position joint="elbow"/>
  </actuator>
  <sensor>
    <framepos name="goal" objtype="xbody" objname="goal"/>
    <!-- Only for the score: the policy does not see it. -->
    <framepos name="miss" objtype="site" objname="tool" reftype="xbody" refname="goal"/>
  </sensor>
  <keyframe>
    <key qpos="-0.8 1.6"/>
  </keyframe>
</mujoco>
